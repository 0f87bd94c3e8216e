package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"metering.dev/dedup/api/v1alpha1"
)

// The operator gives these to every streaming meter's pods.
const (
	apiPort         = "8080"
	engineContainer = "dedup"
	meterLabel      = "dedup.metering.dev/deduplicator"
)

// tunnel connects to a meter's pods as kubectl port-forward does, but opens no local port. Each
// connection picks its pod anew, so that a command outlasts a restart.
type tunnel struct {
	cluster *cluster
	meter   *v1alpha1.Deduplicator
	// first holds the session that openTunnel made, until it is used.
	first chan httpstream.Connection
}

// openTunnel connects at once, so that a missing pod or RBAC rule ends a command instead of being retried.
func openTunnel(ctx context.Context, c *cluster, d *v1alpha1.Deduplicator) (*tunnel, error) {
	t := &tunnel{c, d, make(chan httpstream.Connection, 1)}
	session, err := t.open(ctx)
	if errors.Is(err, errNoPod) {
		if ready := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason != v1alpha1.ReasonServing {
			err = fmt.Errorf("%w, and is %s: %s", err, ready.Reason, ready.Message)
		}
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { session.Close() })
	t.first <- session
	return t, nil
}

var errNoPod = errors.New("has no running pod")

// pod returns the name of a ready pod, or else of one whose engine runs. That engine can still
// answer, as when only the user's container beside it fails.
func (t *tunnel) pod(ctx context.Context) (running string, _ error) {
	count := 1
	if streaming := t.meter.Spec.Streaming; streaming != nil && streaming.Kafka != nil && streaming.Replicas != nil {
		count = int(*streaming.Replicas)
	}
	failure := fmt.Errorf("%s %w", t.meter.Name, errNoPod)
	for ordinal := range count {
		var pod corev1.Pod
		_, err := get(ctx, t.cluster, pods, t.meter.Name+"-"+strconv.Itoa(ordinal), &pod)
		switch {
		case errors.Is(err, errForbidden):
			failure = err
		case err != nil && !errors.Is(err, errNotFound):
			return "", err
		// Another program's pod may have the name, and must not get the token.
		case pod.Labels[meterLabel] != t.meter.Name || pod.DeletionTimestamp != nil:
		case slices.ContainsFunc(pod.Status.Conditions, isReady):
			return pod.Name, nil
		case running == "" && slices.ContainsFunc(slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses), isRunningEngine):
			running = pod.Name
		}
	}
	if running == "" {
		return "", failure
	}
	return running, nil
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func isRunningEngine(c corev1.ContainerStatus) bool {
	return c.Name == engineContainer && c.State.Running != nil
}

// open starts a port-forward session with one of the pods.
func (t *tunnel) open(ctx context.Context) (httpstream.Connection, error) {
	pod, err := t.pod(ctx)
	if err != nil {
		return nil, err
	}
	dialer, err := t.dialer(pod)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, t.cluster.timeout)
	defer cancel()
	type result struct {
		session httpstream.Connection
		err     error
	}
	done := make(chan result)
	// Dial takes no context.
	go func() {
		session, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
		select {
		case done <- result{session, err}:
		case <-ctx.Done():
			if err == nil {
				session.Close()
			}
		}
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	if r.err != nil {
		return nil, fmt.Errorf("forwarding a port of the pod %s: %w", pod, explainRefusal(r.err))
	}
	return r.session, nil
}

// dialer tries a WebSocket, which more proxies pass, and then SPDY.
func (t *tunnel) dialer(pod string) (httpstream.Dialer, error) {
	address := t.cluster.request(pods, pod).SubResource("portforward").URL()
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, t.cluster.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(t.cluster.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	return portforward.NewFallbackDialerForStreaming(websocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

// dial returns a connection to the meter's API. Each has its own session, since a stream that is
// read slowly holds up the others in a session.
func (t *tunnel) dial(ctx context.Context) (conn net.Conn, err error) {
	var session httpstream.Connection
	select {
	case session = <-t.first:
	default:
		session, err = t.open(ctx)
	}
	if err == nil {
		conn, err = forward(session)
	}
	if err != nil {
		// By this type, the client knows that the meter has not seen the request.
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	return conn, nil
}

// forward turns a session into a connection, which closes the session when it ends.
func forward(session httpstream.Connection) (net.Conn, error) {
	stream := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, apiPort)
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		s, err := session.CreateStream(header)
		if err != nil {
			session.Close()
		}
		return s, err
	}
	failures, err := stream(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	data, err := stream(corev1.StreamTypeData)
	if err != nil {
		return nil, err
	}
	// The pipe adds the deadlines that a net.Conn must have. Either side sees a failed copy as a closed connection.
	near, far := net.Pipe()
	conn := &forwardedConn{near, make(chan error, 1)}
	go func() {
		if message, _ := io.ReadAll(io.LimitReader(failures, 4<<10)); len(message) > 0 {
			conn.failure <- errors.New(string(message))
			far.Close()
		}
	}()
	go func() {
		_, _ = io.Copy(far, data)
		far.Close()
	}()
	go func() {
		_, _ = io.Copy(data, far)
		session.Close()
	}()
	return conn, nil
}

// forwardedConn ends with the kubelet's message if there is one, such as that nothing listens on the port.
type forwardedConn struct {
	net.Conn
	failure chan error
}

func (c *forwardedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		select {
		case err = <-c.failure:
		default:
		}
	}
	return n, err
}
