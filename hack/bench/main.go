// Command bench measures dedup beside the tools that people use in its place, and
// prints Markdown tables. A missed target is reported; answers that disagree are a
// failure. It runs on Linux, from the root of the repository.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"metering.dev/dedup/hack/internal/broker"
)

// part is a group of measurements that gives one table.
type part struct {
	name    string
	measure func(*bench, context.Context) (table, error)
	needs   []need
}

// need finds something that a part cannot do without, before anything is measured.
type need func(*bench, context.Context) error

var parts = []part{
	{"files", (*bench).files, []need{(*bench).findDuckDB, (*bench).findAwks}},
	{"growth", (*bench).growth, nil},
	{"http", (*bench).bulkRequests, []need{(*bench).findRedis}},
	{"http-single", (*bench).singleRecords, []need{(*bench).findRedis}},
	{"sizes", (*bench).sizes, nil},
	{"delivery", (*bench).delivery, nil},
	{"scale", (*bench).manyKeys, nil},
	{"confined", (*bench).confined, []need{(*bench).tryCgroup}},
	{"kafka-scale", (*bench).kafkaLarge, []need{(*bench).findKafka}},
	{"kafka", (*bench).kafka, []need{(*bench).findKafka, (*bench).findStreams}},
	{"kafka-http", (*bench).kafkaHTTP, []need{(*bench).findKafka}},
	{"billing", (*bench).billing, []need{(*bench).findDuckDB, (*bench).findKafka}},
}

// bench is what the parts share.
type bench struct {
	scale  float64
	rounds int
	// dir is the benchmark's own directory.
	dir string

	dedup, duckDB, redis string
	awks                 []string
	kafkaJars            string
	streamsJars          string
	broker               *broker.Broker
	// large is nil until it has been filled with manyKeyCount keys.
	large        *testStore
	manyKeyCount int
	// chart holds the rows that were passed to [bench.charted].
	chart chart
}

func main() {
	log.SetFlags(0)
	if job, ok := os.LookupEnv(jobVariable); ok {
		log.Fatal(work(job))
	}
	if job, ok := os.LookupEnv(copyVariable); ok {
		log.Fatal(copyTopic(job))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context) (err error) {
	var b bench
	only := flag.String("only", strings.Join(partNames(), ","), "the `parts` to run")
	parent := flag.String("dir", "bin", "a `folder` on a real disk, in which to make dedup-bench")
	keep := flag.Bool("keep", false, "keep dedup-bench, so that the next run finds its inputs there")
	chartFile := flag.String("chart", "", "an SVG `file` in which to draw dedup's rates relative to other tools")
	flag.Float64Var(&b.scale, "scale", 1, "a `factor` for every size")
	flag.IntVar(&b.manyKeyCount, "keys", 100_000_000, "how many keys the large store gets")
	flag.IntVar(&b.rounds, "rounds", 3, "how many turns each contender takes")
	flag.StringVar(&b.dedup, "dedup", "bin/dedup", "the `program` to measure")
	flag.Parse()
	if flag.NArg() > 0 || b.scale <= 0 || b.manyKeyCount < 1 || b.rounds < 1 {
		return errors.New("give only flags, and only positive numbers")
	}
	chosen, err := choose(strings.Split(*only, ","))
	if err != nil {
		return err
	}
	if err := b.printSetup(ctx, chosen); err != nil {
		return err
	}

	b.dir, err = filepath.Abs(filepath.Join(*parent, "dedup-bench"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.dir, 0o750); err != nil {
		return err
	}
	if !*keep {
		defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	}
	for _, p := range chosen {
		t, err := p.measure(&b, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		fmt.Print("\n", t)
	}
	if *chartFile != "" {
		return b.chart.save(*chartFile)
	}
	return nil
}

func partNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

func choose(names []string) ([]part, error) {
	for _, name := range names {
		if !slices.Contains(partNames(), name) {
			return nil, fmt.Errorf("-only: %q is not one of %s", name, strings.Join(partNames(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !slices.Contains(names, p.name) }), nil
}

// scaled returns a size under -scale, in whole thousands.
func (b *bench) scaled(size int) int {
	return max(1, int(float64(size)*b.scale/1000+0.5)) * 1000
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }
