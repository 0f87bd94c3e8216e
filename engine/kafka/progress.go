package kafka

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// mostSightings bounds what is kept of a source that is far behind.
const mostSightings = 1024

// progress is how far a partition has got with its sources.
type progress struct {
	// toCatchUp counts the offsets of the changelog that are still to be read.
	toCatchUp atomic.Int64

	mu        sync.Mutex
	committed map[source]int64
	// ends holds, oldest first, the ends that sources were seen to have and that have not been
	// reached. They date the lag, since senders' timestamps may say anything.
	ends map[source][]sighting
}

type sighting struct {
	end int64
	at  time.Time
}

func (p *progress) offsets() map[source]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.committed)
}

// advance takes the map over.
func (p *progress) advance(committed map[source]int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.committed = committed
	for s, ends := range p.ends {
		p.ends[s] = slices.DeleteFunc(ends, func(seen sighting) bool { return seen.end <= committed[s] })
	}
}

func (p *progress) sawEnd(s source, end int64, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ends == nil {
		p.ends = map[source][]sighting{}
	}
	switch ends := p.ends[s]; {
	case end <= p.committed[s] || len(ends) > 0 && end <= ends[len(ends)-1].end:
	case len(ends) == mostSightings:
		ends[len(ends)-1].end = end
	default:
		p.ends[s] = append(ends, sighting{end, at})
	}
}

// lag returns how many offsets are known to wait, and at least how long the first has.
func (p *progress) lag(now time.Time) (offsets int64, age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s, ends := range p.ends {
		if committed, known := p.committed[s]; known && len(ends) > 0 {
			offsets, age = offsets+ends[len(ends)-1].end-committed, max(age, now.Sub(ends[0].at))
		}
	}
	return offsets, age
}
