//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
)

// testExpose gives a serving meter a node port and the team's labels, and takes them away again.
func testExpose(u user) {
	const name, nodePort = "exposed", "30080"
	u.apply(deduplicator(name, "{}"))
	u.await(name, v1alpha1.ReasonServing)
	api := u.callerOf(name)
	contains(u, "the metrics of a plain Service", api.get("/metrics").Body, "dedup_verdicts_total")
	ask := u.viaNodePort(api, nodePort)
	checkNoLeak := u.watchMetrics(ask)

	u.edit(name, "{commonMetadata: {labels: {team: e2e-expose}}, streaming: {service: {type: NodePort, nodePort: "+nodePort+"}}}")
	u.await(name, v1alpha1.ReasonServing)
	u.awaitAnswer(ask, "/v1/stats", http.StatusOK)
	u.awaitAnswer(ask, "/metrics", http.StatusNotFound)
	equal(u, "/metrics on the cluster IP", api.get("/metrics").Status, http.StatusNotFound)
	equal(u, "accepted records", decode[summary](u, api.submit("", "id\n1\n2\n1\n")).Accepted, 2)
	u.eventually(func() error {
		if counts := u.meter(name).Status.Counts; counts == nil || counts.Accepted != 2 {
			return fmt.Errorf("the operator has not read the pod's metrics: %+v", counts)
		}
		return nil
	})
	labelled := func() []string {
		return strings.Fields(u.kubectl("get", "statefulset,service,pod,pvc,secret,configmap", "-l", "team=e2e-expose", "-o", "name"))
	}
	equal(u, "the objects with the team's label", labelled(), []string{
		"statefulset.apps/exposed", "service/exposed", "pod/exposed-0", "persistentvolumeclaim/state-exposed-0", "secret/exposed-token", "configmap/exposed-state-epoch",
	})

	// A drain evicts the only pod at once, and its state survives.
	u.replacePod(name, func() { u.must(u.evict(name + "-0")) })
	equal(u, "duplicates after an eviction", decode[summary](u, api.submit("", "id\n1\n2\n")).Duplicates, 2)

	u.edit(name, "{commonMetadata: null, streaming: {service: null}}")
	u.await(name, v1alpha1.ReasonServing)
	contains(u, "the metrics of a plain Service", api.get("/metrics").Body, "dedup_verdicts_total")
	equal(u, "the objects that kept the label", labelled(), []string{})
	checkNoLeak()
}

// viaNodePort returns a function that gives the status of a GET on a node port. Where the tests
// cannot reach the node, it asks the Service for as long as that has the port.
func (u user) viaNodePort(api caller, port string) func(path string) (int, error) {
	via := transport(nil)
	if os.Getenv("E2E_REACHES_SERVICES") != "" {
		node := net.JoinHostPort(u.env("E2E_NODE_IP"), port)
		via.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, node)
		}
	} else {
		via.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dialTunnel(ctx, api.meter, "8080")
			var service corev1.Service
			if err == nil && (cluster.Get(ctx, client.ObjectKey{Name: api.meter}, &service) != nil || service.Spec.Type != corev1.ServiceTypeNodePort) {
				return nil, errors.Join(errors.New("there is no node port"), conn.Close())
			}
			return conn, err
		}
	}
	return func(path string) (int, error) {
		request, err := http.NewRequestWithContext(u.Context(), http.MethodGet, api.url(path), nil)
		if err != nil {
			return 0, err
		}
		request.Header.Set("Authorization", "Bearer "+api.token)
		response, err := (&http.Client{Transport: via, Timeout: 2 * time.Second}).Do(request)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
}

func (u user) awaitAnswer(ask func(string) (int, error), path string, want int) {
	u.Helper()
	u.eventually(func() error {
		status, err := ask(path)
		if err == nil && status != want {
			return fmt.Errorf("%s: want %d, have %d", path, want, status)
		}
		return err
	})
}

// watchMetrics asks for /metrics until check is called, which fails if they were ever served.
func (u user) watchMetrics(ask func(string) (int, error)) (check func()) {
	ctx, stop := context.WithCancel(u.Context())
	statuses := map[int]int{}
	var asking sync.WaitGroup
	asking.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
			status, _ := ask("/metrics") // A closed port counts as status 0.
			statuses[status]++
		}
	})
	return func() {
		stop()
		asking.Wait()
		u.Log("the statuses of /metrics on the node port:", statuses)
		equal(u, "how often the metrics were served", statuses[http.StatusOK], 0)
	}
}

// evict does to one pod what kubectl drain does.
func (u user) evict(pod string) error {
	eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod)
	_, err := u.try(eviction, "kubectl", "create", "--raw", "/api/v1/namespaces/"+meterNamespace+"/pods/"+pod+"/eviction", "-f", "-")
	return err
}

// exposeGapless adds or removes a Kafka meter's node port, which must cost no request.
func (u user) exposeGapless(api caller, service string, wantMetrics int) {
	u.Helper()
	u.rollReplicas("{streaming: {service: " + service + "}}")
	equal(u, "/metrics on the Service", api.get("/metrics").Status, wantMetrics)
}

// drainGapless evicts both replicas of a Kafka meter, as fast as its budget allows.
func (u user) drainGapless() {
	u.Helper()
	u.eventually(func() error { return u.evict(gapless + "-1") })
	contains(u, "a second eviction", fmt.Sprint(u.evict(gapless+"-0")), "disruption budget")
	u.replacePod(gapless, func() { u.eventually(func() error { return u.evict(gapless + "-0") }) })
}

// testEvictedRun evicts a run more often than its Job may fail. The run reads a named pipe, and so
// lasts until the pipe is replaced with a file.
func testEvictedRun(u user) {
	const name = "evicted"
	u.script("mkfifo evicted.ndjson")
	u.apply(deduplicator(name, "{mode: Batch, pod: {terminationGracePeriodSeconds: 1}, batch: {claimName: usage-files, input: [evicted.ndjson], output: evicted-out.ndjson}}"))
	seen := map[string]bool{}
	for i := range 3 {
		var running string
		u.eventually(func() error {
			var pods corev1.PodList
			u.must(cluster.List(u.Context(), &pods, client.MatchingLabels{"dedup.metering.dev/deduplicator": name}))
			for j := range pods.Items {
				if pod := &pods.Items[j]; pod.Status.Phase == corev1.PodRunning && !seen[pod.Name] {
					running, seen[pod.Name] = pod.Name, true
					return nil
				}
			}
			return fmt.Errorf("no new pod runs: %+v", readyOf(u.meter(name)))
		})
		if i == 2 {
			u.script("echo '{\"id\":1}' >evicted.part && mv evicted.part evicted.ndjson")
		}
		u.must(u.evict(running))
	}
	u.await(name, v1alpha1.ReasonRunSucceeded)
	equal(u, "the output", u.shell("cat", "evicted-out.ndjson"), "{\"id\":1}\n")
}
