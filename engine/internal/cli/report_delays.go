package cli

import (
	"math"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/window"
)

// listDelays shows the share of the duplicates that a window of each length would catch.
func (r *Reporter) listDelays(delays decide.Delays) {
	var total, caught int64
	for _, count := range delays.Counts {
		total += count
	}
	if total == 0 {
		return
	}
	longest := time.Duration(min(math.Ceil(delays.LongestSeconds), float64(math.MaxInt64/time.Second))) * time.Second
	r.line("Duplicates came up to %s after the first arrival:", asInManifest(longest))
	for i, count := range delays.Counts {
		caught += count
		switch {
		case count == 0:
		case i == len(decide.DelayBounds):
			r.line("%10d  after more than %s", count, asInManifest(decide.DelayBounds[i-1]))
		default:
			// Rounding down keeps 100% for a window that would catch them all.
			r.line("%10d  within %s (%.1f%%)", caught, asInManifest(decide.DelayBounds[i]), float64(1000*caught/total)/10)
		}
	}
}

func asInManifest(d time.Duration) string {
	return window.Window{Duration: max(d, time.Second)}.String()
}
