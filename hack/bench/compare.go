package main

import (
	"fmt"
	"log"
	"time"
)

// contender is one way to do some work.
type contender struct {
	name string
	// want is how many records it must accept.
	want int
	try  func() (trial, error)
}

// byCountAlone is for a contender whose input, and so its output, differs from the others'.
func (c contender) byCountAlone() contender {
	return contender{c.name, c.want, func() (trial, error) {
		t, err := c.try()
		t.digest = 0
		return t, err
	}}
}

// trial is what a contender did in one turn.
type trial struct {
	answer
	// cpu is the processor time of the contender's own process.
	elapsed, cpu time.Duration
	// latency is a server's typical time for a request, in seconds.
	latency float64
	// These are in bytes. stored is the size of a server's files or a command's temporary ones, and live that of a snapshot.
	peakRSS, stored, live float64
}

type answer struct {
	accepted int
	// digest is a hash of the output, where there is one.
	digest uint64
}

// result is a contender's figures, one of each for every round.
type result struct {
	name                                         string
	seconds, cpu, latency, peakRSS, stored, live sample
}

// compare runs the contenders in alternation, so that changes in the machine's load affect
// all of them equally. Those that expect the same count must give the same output.
func compare(rounds int, contenders ...contender) ([]result, error) {
	results := make([]result, len(contenders))
	digests := map[int]uint64{}
	for range rounds {
		for i, c := range contenders {
			t, err := c.try()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			if t.accepted != c.want {
				return nil, fmt.Errorf("%s accepted %d records, but %d are distinct", c.name, t.accepted, c.want)
			}
			if earlier, ok := digests[c.want]; ok && t.digest != earlier {
				return nil, fmt.Errorf("the output of %s differs from the one before", c.name)
			}
			digests[c.want] = t.digest
			log.Printf("%s accepted %d records in %v", c.name, t.accepted, t.elapsed.Round(time.Millisecond))
			results[i].add(c.name, t)
		}
	}
	return results, nil
}

func (r *result) add(name string, t trial) {
	r.name, r.cpu = name, append(r.cpu, t.cpu.Seconds())
	r.seconds, r.latency = append(r.seconds, t.elapsed.Seconds()), append(r.latency, t.latency)
	r.peakRSS, r.stored, r.live = append(r.peakRSS, t.peakRSS), append(r.stored, t.stored), append(r.live, t.live)
}
