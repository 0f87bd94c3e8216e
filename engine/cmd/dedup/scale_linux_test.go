package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/parquet-go/parquet-go"

	"metering.dev/dedup/engine/record"
)

type event struct {
	ID       string `parquet:"id"`
	Customer string `parquet:"customer"`
	Quantity int64  `parquet:"quantity"`
}

// events yields n events, every tenth of which repeats an earlier one.
func events(n int) iter.Seq[event] {
	return func(yield func(event) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		for i := range n {
			if i%10 == 9 {
				i = random.IntN(i/10+1) * 10
			}
			if !yield(event{fmt.Sprintf("%032x", uint64(i)*0x9e3779b97f4a7c15), fmt.Sprint("customer-", i%1000), int64(i % 97)}) {
				return
			}
		}
	}
}

func writeEvents(out io.Writer, name string, n int) error {
	if strings.HasSuffix(name, ".parquet") {
		w := parquet.NewGenericWriter[event](out, parquet.MaxRowsPerRowGroup(100_000))
		for e := range events(n) {
			if _, err := w.Write([]event{e}); err != nil {
				return err
			}
		}
		return w.Close()
	}
	const object = `{"id":%q,"customer":%q,"quantity":%d}`
	layout := map[record.Format]struct{ start, row, between, end string }{
		record.NDJSON: {"", object, "\n", "\n"},
		record.JSON:   {"[", object, ",", "]"},
		record.CSV:    {"id,customer,quantity\n", "%s,%s,%d", "\n", "\n"},
	}[record.FormatOf(name)]
	zip := record.Compress(out, name)
	w, before := bufio.NewWriter(zip), layout.start
	for e := range events(n) {
		fmt.Fprintf(w, before+layout.row, e.ID, e.Customer, e.Quantity)
		before = layout.between
	}
	fmt.Fprint(w, layout.end)
	return errors.Join(w.Flush(), zip.Close())
}

// BenchmarkTenTimes runs a process over each format at two sizes, to show how time and memory grow.
func BenchmarkTenTimes(b *testing.B) {
	for _, name := range []string{"in.ndjson", "in.json", "in.csv", "in.csv.zst", "in.parquet"} {
		for _, n := range []int{500_000, 5_000_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				dir := b.TempDir()
				file, err := os.Create(filepath.Join(dir, name))
				if err == nil {
					err = errors.Join(writeEvents(file, name, n), file.Close())
				}
				if err != nil {
					b.Fatal(err)
				}
				self, err := os.Executable()
				if err != nil {
					b.Fatal(err)
				}
				for b.Loop() {
					cmd := exec.CommandContext(b.Context(), self, "run", "-o", filepath.Join(dir, "out"+name[2:]), file.Name())
					cmd.Env = append(os.Environ(), asProgram+"=1")
					said, err := cmd.CombinedOutput()
					if want := fmt.Sprintf("accepted %d, duplicates %d", n-n/10, n/10); err != nil || !strings.Contains(string(said), want) {
						b.Fatalf("%v: %s", err, said)
					}
					usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
					b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
				}
			})
		}
	}
}
