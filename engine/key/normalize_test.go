package key

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestNormalization(t *testing.T) {
	for normalize, groups := range map[Normalization][][]string{
		{NumbersAsText: true}: {
			{`{"id":7}`, `{"id":"7"}`, `{"id":7.0}`, `{"id":70e-1}`, "csv:id\n7", "csv:id\n\"7\""},
			{`{"id":"007"}`, "csv:id\n007"},
			{`{"id":"7.0"}`},
			{`{"id":" 7"}`},
			{`{"id":0}`, `{"id":-0.0}`, `{"id":"0"}`},
			{`{"id":-0.050}`, `{"id":"-0.05"}`},
			{`{"id":1e5}`, `{"id":"100000"}`},
			{`{"id":"1e5"}`}, // It may be a hexadecimal ID.
			{`{"id":18446744073709551615}`, "csv:id\n18446744073709551615"},
			{`{"id":18446744073709551614}`},
			{`{"id":1e999999999}`, `{"id":10e999999998}`},
			{`{"id":1e-99999999999999999999}`},
			{`{"id":[1,{"n":2}]}`, `{"id":["1",{"n":"2"}]}`},
			{`{"id":true}`},
			{`{"id":"true"}`},
		},
		{Trim: true}: {
			{`{"id":"a b"}`, `{"id":" a b\t\r\n"}`, `{"id":"\u00a0a b"}`, "csv:id\n a b "},
			{`{"id":"ab"}`},
			{`{"id":"A b"}`},
			{`{"id":["x"]}`, `{"id":[" x"]}`},
			{`{"id":{"k":1}}`},
			{`{"id":{" k":1}}`},
			{"csv:id\n\xa0a"},
			{"csv:id\na"},
		},
		{LowerCase: true}: {
			{`{"id":"9f3a-é"}`, `{"id":"9F3A-É"}`, "csv:id\n9F3a-É"},
			{`{"id":"9f3a-e"}`},
			{`{"id":{"k":"a"}}`, `{"id":{"k":"A"}}`},
			{`{"id":{"K":"a"}}`},
			{"csv:id\nM\xfcller", "csv:id\nm\xfcLLER"},
			{"csv:id\nM\xf6ller"},
			// In base64, letters of different case are different bytes. The repeats give the reader a template.
			slices.Repeat([]string{`{"id":{"$binary":"YQA="}}`}, 2*minMissesPerBuild),
			{`{"id":{"$binary":"YqA="}}`, `{"id":{"\u0024binary" : "YqA="}}`},
			{`{"id":{"$notUTF8":"/AA="}}`},
			{`{"id":{"$notUTF8":"/aA="}}`},
			{`{"id":[{"$binary":"YQ=="},"a"]}`, `{"id":[{"$binary":"YQ=="},"A"]}`},
		},
		{true, true, true}: {
			{`{"id":7}`, `{"id":" 7 "}`, "csv:id\n7 "},
			{`{"id":" AB"}`, `{"id":"ab "}`},
		},
	} {
		t.Run(fmt.Sprintf("%+v", normalize), func(t *testing.T) {
			checkGroups(t, Match{Fields: paths(t, "id"), Normalize: normalize}, groups)
			checkGroups(t, Match{Normalize: normalize}, groups)
		})
	}
}

func TestLowerCaseKeepsBase64ThatARuleNames(t *testing.T) {
	checkGroups(t, Match{Fields: paths(t, "id.$binary n"), Normalize: Normalization{LowerCase: true}}, [][]string{
		{`{"id":{"$binary":"YQA="},"n":"a"}`, `{"id":{"$binary":"YQA="},"n":"A"}`},
		{`{"id":{"$binary":"YqA="},"n":"a"}`},
	})
}

func TestLowerCaseKeepsACloudEventsBinaryData(t *testing.T) {
	checkGroups(t, Match{Normalize: Normalization{LowerCase: true}}, [][]string{
		{`{"data_base64":"YQA=","subject_name":"a"}`, "csv:data_base64,subject_name\nYQA=,A"},
		{`{"data_base64":"YqA=","subject_name":"a"}`},
	})
}

func TestNumbersAsTextIsTheShortestDecimal(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		text := number.Draw(t, "number")
		exact, _ := new(big.Rat).SetString(text)
		decimals, _ := exact.FloatPrec()
		encoder := valueEncoder{Normalization: Normalization{NumbersAsText: true}}
		if got, want := encoder.appendNumber(nil, []byte(text)), appendString(nil, []byte(exact.FloatString(decimals))); string(got) != string(want) {
			t.Fatalf("%s is encoded as %q, want %q", text, got, want)
		}
	})
}

// Stored state depends on this mapping. If a new Go fails this test, keep the old mapping.
func TestLowerCaseIsFixed(t *testing.T) {
	var all strings.Builder
	for r := range unicode.MaxRune + 1 {
		all.WriteRune(r)
	}
	const want = "5d2935329bc0401b"
	if got := fmt.Sprintf("%.8x", sha256.Sum256(appendLowerCase(nil, []byte(all.String())))); got != want {
		t.Errorf("the mapping's hash is %s, want %s", got, want)
	}
}

func TestNumbersReportsHowFieldsAreSpelt(t *testing.T) {
	for _, test := range []struct {
		fields, text     string
		numbersAsText    bool
		asNumber, asText uint64
	}{
		{"b a", `{"a":1,"b":"2"}`, false, 0b01, 0b10},
		{"b a", `{"a":"007","b":-2.5}`, false, 0b10, 0},
		{"b a", `{"a":"5f0c","b":[1],"c":3}`, false, 0, 0},
		{"b a", "csv:a,b\nx,2", false, 0, 0b10},
		{"", `{"a":{"b":1}}`, false, 1, 0},
		{"", `{"a":2,"b":2}`, false, 1, 0},
		{"", `{"a":"1"}`, false, 0, 0},
		{"", "csv:a\nx", false, 0, 1},
		{"b a", `{"a":1.50,"b":"2.5"}`, true, 0b01, 0},
		{"b a", "csv:a,b\n7.0,1.23E+11", true, 0, 0b11},
		{"b a", "csv:a,b\n12e40,v1.0", true, 0, 0},
		{"", "csv:a,b\n10,2.5", true, 0, 0},
		{"", "csv:a,b\nx,2.50", true, 0, 1},
	} {
		e := NewExtractor("", Match{Fields: paths(t, test.fields), Normalize: Normalization{NumbersAsText: test.numbersAsText}})
		// The repeats give the reader a template.
		for _, text := range append(slices.Repeat([]string{`{"a":1,"b":1}`}, 20), "csv:a,b\n1,1", test.text) {
			if err := e.Read(recordOf(t, text)); err != nil {
				t.Fatal(err)
			}
		}
		if asNumber, asText := e.Numbers(); asNumber != test.asNumber || asText != test.asText {
			t.Errorf("%q: got %b and %b, want %b and %b", test.text, asNumber, asText, test.asNumber, test.asText)
		}
	}
}
