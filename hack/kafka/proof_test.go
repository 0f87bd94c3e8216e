//go:build kafka

package kafka

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/hack/internal/broker"
	"metering.dev/dedup/hack/internal/traffic"
)

// TestExactlyOnce puts a meter through every fault while its traffic flows, and then audits it.
func TestExactlyOnce(t *testing.T) {
	t.Parallel()
	for mode, byKey := range modes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			b, err := broker.Start(t.Context(), broker.Options{Jars: jars, Dir: t.TempDir()})
			must(t, err)
			t.Cleanup(func() { must(t, b.Close()) })
			p := proof{meter: newMeterOn(t, b, traffic.Flow{Partitions: 8, ByKey: byKey}), random: rand.New(rand.NewPCG(*seed, 0))}
			if !byKey {
				// Some owners then route two partitions of the input, and some one.
				p.kafka.InternalTopics = &v1alpha1.InternalTopics{Partitions: new(int32(6))}
			}
			p.run(length(20_000, 1_000_000), length(500, 4000))

			counts := p.audit()
			if (counts.Crossed == 0) != byKey {
				t.Errorf("%d duplicates were on another partition than the accepted copy", counts.Crossed)
			}
			t.Logf("seed %d, %d random kills with work outstanding: %+v", *seed, p.kills, counts)
		})
	}
}

type proof struct {
	*meter
	random *rand.Rand
	kills  int
}

// run sends at least so many records, and more if the faults outlast them.
func (p *proof) run(records, perSecond int) {
	stopTraffic := p.sender.Stream(p.Context(), perSecond)
	p.start(p.TempDir())
	p.recover()
	p.must(p.sender.SendByKcat(p.Context(), records/100))

	p.fault("scaled from 1 to 3", func() {
		p.start(p.TempDir())
		p.start(p.TempDir())
	})
	p.pause()
	p.loseState()
	p.restartBroker("restarted the broker", func() { p.must(p.Broker.Stop()) })
	if !testing.Short() {
		p.restartBroker("killed the broker", p.Broker.Kill)
	}
	for p.kills < length(3, 20) || p.sender.Sent() < records*9/10 {
		p.killAtRandom()
	}
	p.recover()
	p.fault("scaled from 3 to 2", p.victim().stop)

	p.must(p.sender.SendByKcat(p.Context(), records/100))
	p.must(stopTraffic())
	p.send(max(0, records-p.sender.Sent()))
}

func (p *proof) victim() *replica { return p.running[p.random.IntN(len(p.running))] }

// mark returns how far the meter's topics reach now, just after a burst of traffic.
func (p *proof) mark() (ends kadm.ListedOffsets) {
	p.send(length(200, 1000))
	p.eventually("the broker tells its offsets", func() (err error) {
		ends, err = p.Ends(p.Context())
		return err
	})
	return ends
}

func (p *proof) behind(mark kadm.ListedOffsets) (offsets int64) {
	p.eventually("the broker tells the group's offsets", func() (err error) {
		offsets, err = p.Behind(p.Context(), mark)
		return err
	})
	return offsets
}

// awaitProgress waits until every partition has committed new work.
func (p *proof) awaitProgress() {
	p.Helper()
	mark := p.mark()
	p.eventually("every partition goes on", func() error {
		if n := p.behind(mark); n > 0 {
			return fmt.Errorf("%d offsets are outstanding", n)
		}
		return nil
	})
}

func (p *proof) recover() {
	p.Helper()
	p.awaitSharedOut()
	p.awaitProgress()
}

// fault strikes at a moment when work is outstanding, and waits until the meter has got over it.
func (p *proof) fault(what string, strike func()) {
	p.Helper()
	var outstanding int64
	p.eventually("work is outstanding", func() error {
		if outstanding = p.behind(p.mark()); outstanding == 0 {
			return errors.New("none is")
		}
		return nil
	})
	p.strike(fmt.Sprintf("%s with %d offsets outstanding", what, outstanding), strike)
}

func (p *proof) strike(what string, strike func()) {
	p.Helper()
	start := time.Now()
	p.Logf("after %d records, %s", p.sender.Sent(), what)
	strike()
	p.recover()
	p.Logf("  all was well after %v", time.Since(start).Round(100*time.Millisecond))
}

// freezeInTransaction stops a replica at a moment when it has written what it has not committed.
func (p *proof) freezeInTransaction(r *replica) (open int) {
	partitions, err := r.partitions()
	p.must(err)
	var ids []string
	for _, partition := range partitions {
		ids = append(ids, fmt.Sprintf("%s.%d", p.Group, partition))
	}
	countOpen := func() (n int) {
		transactions, err := p.Broker.Admin.DescribeTransactions(p.Context(), ids...)
		p.must(err)
		for _, transaction := range transactions {
			if transaction.State == "Ongoing" {
				n++
			}
		}
		return n
	}
	p.eventually(r.name+" is caught in a transaction", func() error {
		if countOpen() == 0 {
			return errors.New("it has none open")
		}
		r.signal(syscall.SIGSTOP)
		// A commit that was on its way may still arrive.
		for range 20 {
			if open = countOpen(); open == 0 {
				r.signal(syscall.SIGCONT)
				return errors.New("it has committed")
			}
		}
		return nil
	})
	return open
}

// pause lets a replica wake up in the middle of work that others have since done.
func (p *proof) pause() {
	r := p.victim()
	p.strike(fmt.Sprintf("paused a replica past its session with %d transactions open", p.freezeInTransaction(r)), func() {
		others := slices.DeleteFunc(slices.Clone(p.running), func(other *replica) bool { return other == r })
		p.eventually("the others have taken over", func() error { return p.sharedOut(others...) })
		p.awaitProgress()
		r.signal(syscall.SIGCONT)
	})
}

func (p *proof) loseState() {
	r := p.victim()
	p.strike(fmt.Sprintf("killed a replica with %d transactions open, and deleted its state", p.freezeInTransaction(r)), func() {
		r.kill()
		p.must(os.RemoveAll(r.folder))
		p.start(r.folder)
	})
}

func (p *proof) restartBroker(what string, end func()) {
	p.fault(what, func() {
		end()
		p.must(p.Broker.Restart(p.Context()))
	})
}

// killAtRandom does not always let the meter recover first, so that it also hits replicas that start or catch up.
func (p *proof) killAtRandom() {
	if p.random.IntN(2) == 0 {
		p.recover()
	}
	time.Sleep(time.Duration(p.random.Int64N(int64(time.Second))))
	r, mark := p.victim(), p.mark()
	time.Sleep(time.Duration(p.random.Int64N(int64(300 * time.Millisecond))))
	r.kill()
	if p.behind(mark) > 0 {
		p.kills++
	}
	p.start(r.folder)
}
