package controllers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/server"
)

// engines maps a pod's address to its test server, because port 8080 may be in use.
var engines sync.Map

// placeEngine makes api the engine of the pod with that address. Tests run in parallel, so no two may use the same one.
func placeEngine(podIP string, api *httptest.Server) {
	engines.Store(podIP+":8080", api.Listener.Addr().String())
}

func dialPod(ctx context.Context, network, address string) (net.Conn, error) {
	to, placed := engines.Load(address)
	if !placed {
		return nil, errors.New("no engine listens at " + address)
	}
	return new(net.Dialer).DialContext(ctx, network, fmt.Sprint(to))
}

func TestAReconcileKeepsTheSampleThatItFirstRead(t *testing.T) {
	t.Parallel()
	m, _ := meterWith(t, "{}", nil, &podCounts{})
	first := m.sampleOf("meter-0")
	m.lookUp("meter-1")
	for _, name := range []string{"meter-0", "meter-1"} {
		m.operator.scraper.set(m.key(name), sample{warnings: []warning{backupFailing}})
	}
	if again := m.sampleOf("meter-0"); first.counts == nil || again.counts != first.counts || again.warnings != nil {
		t.Errorf("the sample changed from %+v to %+v", first, again)
	}
	if _, seen := m.lookUp("meter-1"); seen {
		t.Error("a pod that the scraper had not seen became seen")
	}
}

func TestOldOutboxOfARealEngineRaisesAWarning(t *testing.T) {
	f := newFixture(t)
	rule, err := validate(manifestOf(meterName, "{}"))
	f.must(err)
	anHourAgo := func() time.Time { return time.Now().Add(-time.Hour) }
	e, err := engine.Open(t.TempDir(), rule, engine.Options{Outbox: true, Now: anHourAgo})
	f.must(err)
	defer e.Close()
	_, err = e.Judge(t.Context(), []record.Record{{Bytes: []byte(`{"id":1}`)}})
	f.must(err)
	api := httptest.NewTLSServer(server.New(e, server.Options{}))
	defer api.Close()
	placeEngine("127.0.0.1", api)

	f.createSecret("tls", f.keyPair())
	pod := f.launch("{streaming: {http: {tlsSecretName: tls}}}")
	f.setPodStatus(pod, "{podIP: 127.0.0.1, containerStatuses: [{name: dedup, ready: true, state: {running: {}}}]}")
	f.setReadyReplicas(1)
	f.await("Ready", "Serving", "waited over 15 minutes")
	f.awaitEvent("Warning", "OutboxOld", "waited over 15 minutes")

	f.remove(pod)
	f.eventually(func() (bool, string) {
		message := f.await("Ready", "Serving", "").Status.Conditions[0].Message
		return !strings.Contains(message, "waited"), message
	})
}
