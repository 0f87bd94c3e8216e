package memory

import "sync/atomic"

// Index is the size of the indexes of all the process's stores. It is the only part of a meter's
// memory that grows with its state, and it grows by a gigabyte in seconds while a large file is opened.
var Index = NewGauge()

// gaugeStep is the size of a change that a [Gauge] reports.
const gaugeStep = 1 << 20

// Gauge is a number of bytes that one goroutine can watch.
type Gauge struct {
	bytes   atomic.Int64
	changed chan struct{}
}

// NewGauge returns a Gauge at zero.
func NewGauge() *Gauge { return &Gauge{changed: make(chan struct{}, 1)} }

// Add never waits.
func (g *Gauge) Add(bytes int64) {
	if now := g.bytes.Add(bytes); now/gaugeStep != (now-bytes)/gaugeStep {
		select {
		case g.changed <- struct{}{}:
		default:
		}
	}
}

// Bytes returns the current value.
func (g *Gauge) Bytes() int64 { return g.bytes.Load() }

// Changed receives after the value has changed by a mebibyte, or sooner.
func (g *Gauge) Changed() <-chan struct{} { return g.changed }
