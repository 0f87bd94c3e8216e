package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// loadProfile is how the traffic is sent to a server.
type loadProfile struct{ records, perRequest, connections int }

// protocol is how to speak to a server.
type protocol struct {
	// request returns the bytes that send some records, from a position of the traffic on.
	request func(position, records int) []byte
	// accepted reads the answer to a request of that many records.
	accepted func(answers *bufio.Reader, records int) (int, error)
	// isUnchecked is set if the counts are not those of the traffic, as when a response has no verdicts.
	isUnchecked bool
}

// load is traffic that is encoded in advance. The sender shares the cores with the server,
// so during the measurement it only writes and reads.
type load struct {
	loadProfile
	protocol
	requests [][]byte
}

func prepare(s loadProfile, p protocol) load {
	l := load{loadProfile: s, protocol: p}
	for position := 0; position < s.records; position += s.perRequest {
		l.requests = append(l.requests, p.request(position, s.perRequest))
	}
	return l
}

// send gives each connection the next request as soon as its last one is answered.
func (l load) send(ctx context.Context, address string) (trial, error) {
	var conns []net.Conn
	for range l.connections {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return trial{}, err
		}
		defer conn.Close()
		conns = append(conns, conn)
	}
	// On one thread, as wrk runs, the senders never wake each other or spin on the server's core.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var senders errgroup.Group
	var taken, accepted atomic.Int64
	latencies := make(sample, len(l.requests))
	began := time.Now()
	for _, conn := range conns {
		senders.Go(func() error {
			answers := bufio.NewReaderSize(conn, 64<<10)
			for i := taken.Add(1) - 1; i < int64(len(l.requests)); i = taken.Add(1) - 1 {
				sent := time.Now()
				if _, err := conn.Write(l.requests[i]); err != nil {
					return err
				}
				n, err := l.accepted(answers, l.perRequest)
				if err != nil {
					return err
				}
				latencies[i] = time.Since(sent).Seconds()
				if err := l.check(int(i), n); err != nil {
					return err
				}
				accepted.Add(int64(n))
			}
			return nil
		})
	}
	err := senders.Wait()
	elapsed := time.Since(began)
	return trial{answer: answer{accepted: int(accepted.Load())}, elapsed: elapsed, latency: latencies.median()}, err
}

// check verifies a request's answer. Concurrent copies of an event may be accepted in
// either order, so with several connections only the total is certain.
func (l load) check(request, accepted int) error {
	first := request * l.perRequest
	if want := distinct(first+l.perRequest) - distinct(first); l.connections == 1 && !l.isUnchecked && accepted != want {
		return fmt.Errorf("request %d had %d records accepted, but %d are new", request, accepted, want)
	}
	return nil
}
