package main

import (
	"errors"
	"fmt"
	"net"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/server"
)

// checkAPIListen returns the address of --api-listen, or nil without that flag.
func (f serveFlags) checkAPIListen(spec v1alpha1.DeduplicatorSpec) (*net.TCPAddr, error) {
	if f.apiListen == "" {
		return nil, nil
	}
	if s := spec.Streaming; s != nil && s.Kafka != nil && s.HTTP == nil {
		return nil, errors.New("--api-listen has no effect on a meter that reads from Kafka and has no spec.streaming.http: remove it")
	}
	address, err := net.ResolveTCPAddr("tcp", f.apiListen)
	if err != nil {
		return nil, fmt.Errorf("--api-listen: %w", err)
	}
	return address, f.checkIsProtected(f.apiListen, address)
}

// listenForAPI opens the port of --api-listen, if there is one, for the server's options.
func (f serveFlags) listenForAPI(options *server.Options) (closePort func(), err error) {
	if f.apiAddress == nil {
		return func() {}, nil
	}
	listener, err := net.ListenTCP("tcp", f.apiAddress)
	if err != nil {
		return nil, fmt.Errorf("--api-listen: %w", err)
	}
	options.APIListener = listener
	options.Log.Info("serving only the API on a second port", "apiAddress", listener.Addr().String())
	return func() { _ = listener.Close() }, nil // The server may have closed it already.
}
