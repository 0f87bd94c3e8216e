package controllers

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine"
)

// minCountsInterval keeps a meter with many replicas, each scraped at its own time, from writing its counts
// after every scrape. It is under the scrape interval, so that a single pod's counts are never held back.
const minCountsInterval = idlePollInterval - pollInterval

// verdictCounts are counts that add up over pods.
type verdictCounts struct{ accepted, duplicates, invalid, conflicts int64 }

func (c *verdictCounts) add(more verdictCounts) {
	c.accepted += more.accepted
	c.duplicates += more.duplicates
	c.invalid += more.invalid
	c.conflicts += more.conflicts
}

// podCounts are one engine's share of its meter's counts.
type podCounts struct {
	sinceStart verdictCounts
	// lifetime is the sum over partitions, which are some of the meter's partitionCount. An HTTP meter has one.
	lifetime       verdictCounts
	partitions     []string
	partitionCount int64

	waiting, undelivered int64
}

func countsFrom(g gauges) *podCounts {
	c := &podCounts{
		partitionCount: g.sum("dedup_lifetime_partitions"),
		waiting:        g.sum("dedup_outbox_records"),
		undelivered:    g.sum("dedup_undelivered_records"),
	}
	const verdicts = "dedup_verdicts_total"
	accepted, duplicates := int64(g[verdicts]["ACCEPTED"]), int64(g[verdicts][string(engine.Duplicate)])
	c.sinceStart = verdictCounts{accepted, duplicates, g.sum(verdicts) - accepted - duplicates, g.sum("dedup_conflicts_total")}

	for partition, conflicts := range g["dedup_lifetime_conflicts"] {
		records := func(verdict string) int64 { return int64(g["dedup_lifetime_records"][partition+","+verdict]) }
		c.lifetime.add(verdictCounts{records("accepted"), records("duplicate"), records("invalid"), int64(conflicts)})
		c.partitions = append(c.partitions, partition)
	}
	slices.Sort(c.partitions) // Equal samples cause no reconcile.
	return c
}

// lifetimeCounts returns nil unless the samples cover each partition exactly once. They are taken at different
// times, so after a rebalance a partition may be in two of them, or in none.
func lifetimeCounts(samples []*podCounts) *v1alpha1.Counts {
	var sum verdictCounts
	var waiting, undelivered, partitionCount int64
	covered := map[string]bool{}
	for _, s := range samples {
		if s == nil {
			continue
		}
		for _, partition := range s.partitions {
			if covered[partition] {
				return nil
			}
			covered[partition] = true
		}
		sum.add(s.lifetime)
		waiting, undelivered, partitionCount = waiting+s.waiting, undelivered+s.undelivered, max(partitionCount, s.partitionCount)
	}
	if partitionCount == 0 || int64(len(covered)) != partitionCount {
		return nil
	}
	counts := sum.status(v1alpha1.ScopeLifetime)
	counts.Waiting, counts.Undelivered = &waiting, &undelivered
	return counts
}

// runningPodsCounts returns nil unless every running engine has answered.
func runningPodsCounts(samples []*podCounts) *v1alpha1.Counts {
	if len(samples) == 0 || slices.Contains(samples, nil) {
		return nil
	}
	var sum verdictCounts
	for _, s := range samples {
		sum.add(s.sinceStart)
	}
	return sum.status(v1alpha1.ScopeRunningPods)
}

func (c *verdictCounts) status(scope v1alpha1.CountScope) *v1alpha1.Counts {
	return &v1alpha1.Counts{
		Scope: scope, Records: c.accepted + c.duplicates + c.invalid,
		Accepted: c.accepted, Duplicates: c.duplicates, Invalid: c.invalid, Conflicts: new(c.conflicts),
	}
}

// currentCounts returns nil unless the scraper has the whole meter's counts.
func (m *meter) currentCounts(pods podsByName) *v1alpha1.Counts {
	var samples []*podCounts
	for name, pod := range pods {
		if engineStatus(pod).State.Running != nil {
			samples = append(samples, m.sampleOf(name).counts)
		}
	}
	combine := runningPodsCounts
	if resources.HasAPI(m.d) {
		combine = lifetimeCounts
	}
	counts := combine(samples)
	if match := m.d.Spec.Match; counts != nil && (match == nil || len(match.ConflictFields) == 0) {
		counts.Conflicts = nil
	}
	return counts
}

// updateCounts puts the counts in the status if they have changed. If it is too early for that, it returns
// how long to wait.
func (m *meter) updateCounts(pods podsByName, now time.Time) time.Duration {
	current, last := m.currentCounts(pods), m.d.Status.Counts
	if current == nil {
		return 0
	}
	if last != nil {
		current.LastUpdateTime = last.LastUpdateTime
		if equality.Semantic.DeepEqual(current, last) {
			return 0
		}
		// The last operator's clock may have been ahead.
		if age := now.Sub(last.LastUpdateTime.Time); age >= 0 && age < minCountsInterval {
			return minCountsInterval - age
		}
	}
	current.LastUpdateTime = metav1.NewTime(now)
	m.d.Status.Counts = current
	return 0
}
