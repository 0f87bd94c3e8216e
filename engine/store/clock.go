package store

import (
	"math"
	"time"
)

const (
	// reclaimGrace is how long an expired entry stays, in case the clock is set back.
	reclaimGrace = time.Hour
	// graceWhenFull replaces it when the alternative is to refuse all records.
	graceWhenFull = time.Minute
	// settleTime is how long a clock that has jumped ahead must run steadily before
	// it is believed.
	settleTime = time.Hour
	// maxDrift is how far the clock may gain on the uptime without it being a jump.
	maxDrift = time.Minute
)

// never is a time before all others.
const never = math.MinInt64

// reclaimClock is the wall clock, less any recent jump ahead. Reclaiming cannot be
// undone, so a clock that is wrong for a while must not empty the store. Time spent
// shut down cannot be told from a jump, and counts as one.
type reclaimClock struct {
	now    func() time.Time
	uptime func() time.Duration

	// A lead is the wall clock less the uptime, in microseconds: constant but for jumps.
	trustedLead, newLead int64
	newSince             time.Duration
}

func newReclaimClock(now func() time.Time, uptime func() time.Duration) reclaimClock {
	if now == nil {
		now = time.Now
	}
	if uptime == nil {
		start := time.Now()
		uptime = func() time.Duration { return time.Since(start) }
	}
	lead := now().UnixMicro() - uptime().Microseconds()
	return reclaimClock{now: now, uptime: uptime, trustedLead: lead, newLead: lead, newSince: uptime()}
}

// resume carries on from the time that an earlier process trusted.
func (c *reclaimClock) resume(trusted int64) {
	if trusted != never {
		c.trustedLead = trusted - c.uptime().Microseconds()
	}
}

// read returns the trusted time, in microseconds since 1970.
func (c *reclaimClock) read() int64 {
	uptime := c.uptime()
	lead := c.now().UnixMicro() - uptime.Microseconds()
	if drift := lead - c.newLead; max(drift, -drift) > maxDrift.Microseconds() {
		c.newLead, c.newSince = lead, uptime
	}
	if lead < c.trustedLead || uptime-c.newSince >= settleTime {
		c.trustedLead = lead
	}
	return c.trustedLead + uptime.Microseconds()
}
