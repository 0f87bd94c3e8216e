package record

import (
	"strings"
	"testing"
)

func TestSettings(t *testing.T) {
	columns := CSVOptions{Columns: []string{"id", "qty", "at"}}
	for _, test := range []struct {
		options     CSVOptions
		input, want string
	}{
		{CSVOptions{}, "e1,eu,5\ne1,eu,5\n", `line 1: "e1,eu,5" looks like a record: if there is no header, write csv.columns`},
		{CSVOptions{}, "\x1b[0m,5\n", `line 1: "\x1b[0m,5" looks like a record`},
		{CSVOptions{}, "{\n  \"a\": 1,\n  \"b\": 2\n}\n", "line 1: this is JSON"},
		{CSVOptions{}, "a,b;c\n", "line 1: either ',' or ';' could be the separator: write csv.separator"},
		{CSVOptions{Separator: ';'}, "a,b;c\n", "a,b/c:"},
		{CSVOptions{Separator: ';'}, "name\nSmith, John\nFlat, 5\n", "name: 2 3"},
		{CSVOptions{Separator: ';'}, "sep=,\na,b\n", "line 1: this line says that the separator is ','"},

		{columns, "x,1,2\ny\nz,1,2,3\n", "id/qty/at: 1 2 3!"},
		{columns, "x;1,5,0,0;2\n", "id/qty/at: 1"},
		{columns, "sep=|\nx,y,z|1\n", "id/qty/at: 2"},
		{columns, "id,1,2\n", "id/qty/at: 1"},
		{columns, "AT, id,qty\n1,x,2\n", "AT/ id/qty: 2"},
		{columns, "id,qty,time\nx,1,2\n", `line 1: csv.columns is for input with no header, and line 1, "id,qty,time", looks like one`},
		{columns, "Usage\nid,qty,at\nx,1,2\n", "line 1: csv.columns is for input with no header, and line 2"},
		{columns, "a,b,c;d;e\n", "line 1: either ',' or ';'"},
		{columns, `"` + strings.Repeat("x", sampleSize) + "\";1\n", "line 1: no row ends within the first MiB"},
		{CSVOptions{Columns: columns.Columns, Separator: ';'}, `"` + strings.Repeat("x", sampleSize) + "\";1\ny", "id/qty/at: 1 2"},
		{CSVOptions{Columns: []string{`a "b", c`}}, "1\n2\n", `a "b", c: 1 2`},

		{CSVOptions{HeaderColumn: "id"}, strings.Repeat("a note\n", 100) + "qty; ID\n1;2\n", "qty/ ID: 102"},
		{CSVOptions{HeaderColumn: "id"}, "qty,id\n1,id\n", "qty/id: 2"},
		{CSVOptions{HeaderColumn: "id"}, "a,b\n1,2\n", `line 1: csv.headerColumn is "id", and none`},
	} {
		got := table(t, test.input, test.options)
		if refused := strings.HasPrefix(test.want, "line "); got != test.want && (!refused || !strings.HasPrefix(got, test.want)) {
			t.Errorf("%.60q with %v:\n got %s\nwant %s", test.input, test.options, got, test.want)
		}
	}
}

func TestTheOutputHasNoTitleAndNoInventedHeader(t *testing.T) {
	for _, test := range []struct {
		options     CSVOptions
		input, want string
	}{
		{CSVOptions{}, "Usage report\r\n\r\nid;qty\r\n1;2\r\n", "id;qty\r\n1;2\r\n"},
		{CSVOptions{HeaderColumn: "id"}, "Usage\nid\n1\n", "id\n1\n"},
		{CSVOptions{Columns: []string{"id", "qty"}}, "1;2\r\n3;4", "1;2\r\n3;4\r\n"},
	} {
		// An output is read again as history, with the same settings.
		for _, input := range []string{test.input, test.want} {
			records, layout, err := readAllWith(strings.NewReader(input), Options{CSV, test.options})
			if err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			w := NewWriter(&out, layout)
			for _, r := range records {
				if err := w.Write(r); err != nil {
					t.Fatal(err)
				}
			}
			if err := w.Close(); err != nil || out.String() != test.want {
				t.Errorf("%q is written as %q (%v), want %q", input, out.String(), err, test.want)
			}
		}
	}
}

func TestAMeterRefusesWhatASenderMisread(t *testing.T) {
	for _, test := range []struct {
		meter CSVOptions
		input string
	}{
		{CSVOptions{Columns: []string{"id", "region"}}, "x,eu\ny,us\n"},
		{CSVOptions{HeaderColumn: "id"}, "Customer,ACME\nid,region\nx,eu\n"},
		{CSVOptions{Separator: ';'}, "a,b,c;d\n"},
	} {
		_, layout, err := readAll(strings.NewReader(test.input), CSV)
		if err != nil {
			t.Fatal(err)
		}
		_, rows, _ := strings.Cut(test.input, "\n")
		if got := table(t, string(layout.Header().AppendText(nil))+rows, test.meter); !strings.Contains(got, "the sender took") {
			t.Errorf("%q with %v: got %s", test.input, test.meter, got)
		}
	}
}

func TestAStoredHeaderKeepsItsForm(t *testing.T) {
	const stored = "sep=;\n1;\"a\nb\";\n"
	header, err := DecodeHeader([]byte(stored))
	if err != nil || header.String() != `["1" "a\nb" ""]` || string(header.Encode()) != stored {
		t.Errorf("got %v (%v)", header, err)
	}
	if _, err := DecodeHeader([]byte("sep=;\n")); err == nil {
		t.Error("a header that is cut off is read")
	}
}
