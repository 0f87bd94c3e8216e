package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/hack/internal/traffic"
)

// copyVariable, which holds a broker, a group and two topics, turns this program into a copy between them.
const copyVariable = "DEDUP_BENCH_COPY"

func startCopy(ctx context.Context, f traffic.Flow, _ string) (server, error) {
	self, err := os.Executable()
	if err != nil {
		return server{}, err
	}
	cmd := exec.CommandContext(ctx, self) //nolint:gosec // It is this program.
	cmd.Env = append(os.Environ(), "GOGC=400", copyVariable+"="+strings.Join([]string{f.Broker.Addr, f.Group, f.Input, f.Output}, " "))
	return startPeer(cmd)
}

// copyTopic is the minimum work that any exactly-once stage does. Each transaction takes all
// that has been fetched, and the client fetches more meanwhile.
func copyTopic(job string) error {
	words := strings.Fields(job)
	address, group, from, to := words[0], words[1], words[2], words[3]
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(address), kgo.ConsumerGroup(group), kgo.TransactionalID(group),
		kgo.ConsumeTopics(from), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MaxBufferedRecords(1_000_000),
	)
	if err != nil {
		return err
	}
	ctx := context.Background()
	for {
		fetches := session.PollFetches(ctx)
		if err := errors.Join(fetches.Err(), session.Begin()); err != nil {
			return err
		}
		sending := kgo.AbortingFirstErrPromise(session.Client())
		for r := range fetches.RecordsAll() {
			r.Topic = to
			session.Produce(ctx, r, sending.Promise())
		}
		if err := errors.Join(session.Client().Flush(ctx), sending.Err()); err != nil {
			return err
		}
		if _, err := session.End(ctx, kgo.TryCommit); err != nil {
			return err
		}
	}
}
