package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"metering.dev/dedup/engine/internal/peer"
)

const (
	// callCost is how many times its size a call or a result takes in memory: it is held as JSON and as values.
	callCost = 3
	// trivialCallBytes is the cost up to which a call is not charged, since its connection takes more. Such
	// calls may wait for seconds, and must not hold up the others.
	trivialCallBytes = 4 << 10
)

// peerBudget bounds the memory of the calls from other replicas.
//
// It is apart from the [budget] and the one-at-a-time slots, which a request holds while it calls other
// replicas. Two replicas that shared them with calls could wait for each other. A call takes all its memory at
// once and makes no call itself, so calls cannot deadlock.
type peerBudget struct {
	size int64
	free *semaphore.Weighted
}

// reserve gives the whole budget to a call that needs more than that.
func (b peerBudget) reserve(ctx context.Context, cost int64) (release func(), err error) {
	if cost <= trivialCallBytes {
		return func() {}, nil
	}
	cost = min(cost, b.size)
	ctx, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	if err := b.free.Acquire(ctx, cost); err != nil {
		return nil, errBusy
	}
	return func() { b.free.Release(cost) }, nil
}

// forwardingTokens lets the routes call other replicas with their requests' tokens.
func forwardingTokens(routes []route) []route {
	for i, r := range routes {
		routes[i].handler = func(w http.ResponseWriter, request *http.Request) error {
			return r.handler(w, request.WithContext(peer.OnBehalfOf(request)))
		}
	}
	return routes
}

// peerRoutes returns the routes that the other replicas of a Kafka meter call. They are not part of the API.
func (s *Server) peerRoutes(operations []peer.Operation) (routes []route) {
	size := int64(s.budget.PoolUnits) * s.budget.Unit
	budget := peerBudget{size, semaphore.NewWeighted(size)}
	for _, op := range operations {
		needs := admin
		switch op.OpenTo {
		case peer.Readers:
			needs = reader
		case peer.SendersAndReaders:
			needs = senderOrReader
		}
		routes = append(routes, route{http.MethodPost, peer.Path + op.Name, needs, withQuery(servePeer(op, budget))})
	}
	return routes
}

func servePeer(op peer.Operation, budget peerBudget) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.ContentLength < 0 || r.ContentLength > peer.MaxCallBytes {
			return refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("a call must have a Content-Length of at most %d MiB", peer.MaxCallBytes>>20))
		}
		release, err := budget.reserve(r.Context(), callCost*(r.ContentLength+op.ResultBytes))
		if err != nil {
			return err
		}
		defer release()
		call, control := make([]byte, r.ContentLength), http.NewResponseController(w)
		if _, err := io.ReadFull(&deadlineBody{ReadCloser: r.Body, control: control}, call); err != nil {
			return refuse(http.StatusBadRequest, "reading the call: "+err.Error())
		}
		_ = control.SetReadDeadline(time.Time{}) // It would end the request's context during a long operation.
		result, err := op.Serve(r.Context(), call)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(result) // This fails only if the caller has gone.
		return nil
	}
}

// certificateFor returns the meter's certificate, unless another replica is calling.
func (s *Server) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if s.hasPeers && hello.ServerName == peer.ServerName {
		return peer.Certificate()
	}
	return s.certificate.Get()
}
