//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// transport reaches the Services of the meters' namespace by their names: at their own
// addresses where the tests run beside the node, and else through kubectl port-forward.
func transport(trust *tls.Config) *http.Transport {
	return transportFrom(trust, func() int { return 0 })
}

// unusedPorts returns source ports that never repeat. The node's connection tracking keeps some closed
// connections for minutes, and would send a new one from the same port to the same pod, even a deleted one.
func unusedPorts() func() int {
	const first = 11000 // The node's own listeners are below this.
	var used atomic.Int32
	return func() int { return first + int(used.Add(1)) }
}

// transportFrom is [transport] with chosen source ports, of which 0 means any.
func transportFrom(trust *tls.Config, sourcePort func() int) *http.Transport {
	dial := dialTunnel
	if os.Getenv("E2E_REACHES_SERVICES") != "" {
		dial = func(ctx context.Context, name, port string) (net.Conn, error) {
			for {
				conn, err := dialService(ctx, name, port, sourcePort())
				if !errors.Is(err, syscall.EADDRINUSE) {
					return conn, err
				}
			}
		}
	}
	return &http.Transport{
		TLSClientConfig:   trust,
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			host, port, _ := strings.Cut(address, ":")
			service, _, _ := strings.Cut(host, ".")
			return dial(ctx, service, port)
		},
	}
}

func dialService(ctx context.Context, name, port string, sourcePort int) (net.Conn, error) {
	var service corev1.Service
	if err := cluster.Get(ctx, client.ObjectKey{Name: name}, &service); err != nil {
		return nil, err
	}
	// A connection to a pod that was just deleted hangs instead of being refused.
	dialer := net.Dialer{Timeout: 2 * time.Second, LocalAddr: &net.TCPAddr{Port: sourcePort}}
	return dialer.DialContext(ctx, "tcp", net.JoinHostPort(service.Spec.ClusterIP, port))
}

// A tunnel serves one connection, because it ends with its pod.
type tunnel struct {
	net.Conn
	stop func()
}

func (t tunnel) Close() error {
	defer t.stop()
	return t.Conn.Close()
}

func dialTunnel(ctx context.Context, service, port string) (net.Conn, error) {
	life, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	cmd := exec.CommandContext(life, "kubectl", inNamespace("port-forward", "--address=127.0.0.1", "service/"+service, ":"+port)...)
	t := tunnel{stop: func() {
		cancel()
		_ = cmd.Wait() // It has been killed.
	}}
	var address string
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = fmt.Fscanf(bufio.NewReader(out), "Forwarding from %s", &address)
	}
	if err == nil {
		t.Conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		t.stop()
		return nil, fmt.Errorf("no tunnel to %s: %w", service, err)
	}
	return t, nil
}
