//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/hack/internal/broker"
)

// gapless is the meter that must refuse no request.
const gapless = "gapless"

// testNoGap moves an HTTP meter to Kafka, and then maintains it under traffic from senders
// that never retry. It uses TLS, so that the calls between replicas do too.
func testNoGap(u user, b *broker.Broker) {
	const receiver = "ledger"
	u.apply(strings.ReplaceAll(u.withShellImage("hack/e2e/testdata/receiver.yaml"), "receiver", receiver))
	trust := u.issueCertificate(gapless)
	u.apply(deduplicator(gapless, fmt.Sprintf("{streaming: {http: {tlsSecretName: gapless-tls, output: {url: %q}}}}", url(receiver, "/cgi-bin/bill"))))
	u.await(gapless, v1alpha1.ReasonServing)
	api := caller{user: u, meter: gapless, token: u.token(gapless), trust: trust}
	early := []int{-1, -2, -3}
	u.eventually(func() error { return api.postOnce(transport(trust), numbered(early...), http.StatusOK) })
	api.awaitEmptyOutbox()

	u.must(b.CreateTopic(u.Context(), "gapless-errors", 1, nil))
	u.edit(gapless, fmt.Sprintf("{streaming: {replicas: 2, kafka: {brokers: [%q], errorTopic: gapless-errors, importKeys: true, internalTopics: {partitions: 4}}}}", b.Addr))
	u.await(gapless, v1alpha1.ReasonServing, "2 of 2")
	u.eventually(func() error { return api.postOnce(transport(trust), numbered(early...), http.StatusAccepted) })

	// One sender keeps its connection, and the others open one for each request.
	var requests, failures atomic.Int64
	kept, fresh := transport(trust), transportFrom(trust, unusedPorts())
	kept.DisableKeepAlives = false
	tr := &traffic{user: u}
	tr.start(func(sender int, records string) error {
		via := fresh
		if sender == 0 {
			via = kept
		}
		requests.Add(1)
		if err := api.postOnce(via, records, http.StatusAccepted); err != nil {
			failures.Add(1)
			u.Logf("sender %d: %v", sender, err)
		}
		return nil
	})
	for _, step := range []struct {
		name string
		do   func()
	}{
		{"an edit", func() { u.rollReplicas("{rolling: {duration: 45d}, streaming: {kafka: {importKeys: null}}}") }},
		{"an upgrade of the engine", func() { u.rollReplicas("{pod: {image: " + u.env("E2E_NEXT_IMAGE") + "}}") }},
		{"adding a node port", func() { u.exposeGapless(api, "{type: NodePort}", http.StatusNotFound) }},
		{"a drain", u.drainGapless},
		{"removing the node port", func() { u.exposeGapless(api, "null", http.StatusOK) }},
		{"a scale-up", func() { u.scaleGapless(3) }},
		{"a scale-down", func() {
			u.scaleGapless(2)
			checkMembers(u, b, 2)
		}},
	} {
		tr.awaitAnswers()
		start := time.Now()
		step.do()
		u.Logf("%s: %v", step.name, time.Since(start).Round(time.Second))
	}
	tr.awaitAnswers()
	tr.stop()

	ids := slices.Concat(early, slices.Concat(tr.ids[:]...))
	api.awaitDelivery(len(early) + int(requests.Load()-failures.Load())*batchRecords)
	u.Logf("%d requests, %d distinct records", requests.Load(), len(ids))
	equal(u, "failed requests", failures.Load(), 0)
	equal(u, "the audit", compare(u.applied(receiver), ids), discrepancy{})
	equal(u, "evictions that the budget allows", u.kubectl("get", "pdb", gapless+"-replicas", "-o", "jsonpath={.status.disruptionsAllowed}"), "1")
	u.kubectl("delete", "pod,service", receiver, "--wait=false")
}

// rollReplicas makes an edit that must replace both pods.
func (u user) rollReplicas(spec string) {
	u.Helper()
	uids := func() []string {
		return strings.Fields(u.kubectl("get", "pod", gapless+"-0", gapless+"-1", "-o", "jsonpath={.items[*].metadata.uid}"))
	}
	before := uids()
	u.edit(gapless, spec)
	u.await(gapless, v1alpha1.ReasonServing, "2 of 2")
	if after := uids(); after[0] == before[0] || after[1] == before[1] {
		u.Errorf("the pods were %v, and are %v", before, after)
	}
}

func (u user) scaleGapless(replicas int) {
	u.Helper()
	u.kubectl("scale", "dedup", gapless, fmt.Sprint("--replicas=", replicas))
	u.await(gapless, v1alpha1.ReasonServing, fmt.Sprintf("%[1]d of %[1]d", replicas))
}

// checkMembers does not wait: a replica that did not leave stays a member until its session times out.
func checkMembers(u user, b *broker.Broker, want int) {
	const group = "dedup." + meterNamespace + "." + gapless
	groups, err := b.Admin.DescribeGroups(u.Context(), group)
	u.must(err)
	equal(u, "the members of the consumer group", len(groups[group].Members), want)
}

// postOnce sends records once. Its body cannot be rewound, so the transport cannot retry either.
func (c caller) postOnce(via http.RoundTripper, records string, want int) error {
	request, err := http.NewRequestWithContext(c.user.Context(), http.MethodPost, c.url("/v1/records"), io.NopCloser(strings.NewReader(records)))
	if err != nil {
		return err
	}
	request.ContentLength = int64(len(records))
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := (&http.Client{Transport: via, Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != want {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return err
}

// awaitDelivery waits until a Kafka meter has decided that many records, and delivered the accepted ones.
func (c caller) awaitDelivery(records int) {
	c.user.Helper()
	c.user.eventually(func() error {
		a := c.get("/v1/stats")
		if a.Status == http.StatusServiceUnavailable {
			return fmt.Errorf("a partition has no owner: %s", a.Body)
		}
		if stats := decode[engine.Stats](c.user, a); stats.Records < int64(records) || stats.Outbox.Records > 0 {
			return fmt.Errorf("want %d records and an empty outbox, have %s", records, a.Body)
		}
		return nil
	})
}

func testSidecarOnKafka(u user, b *broker.Broker) {
	u.must(b.CreateTopic(u.Context(), "usage.rejected", 1, nil))
	u.apply(strings.Replace(u.withShellImage("config/samples/sidecar-on-kafka.yaml"), "kafka.example.com:9092", b.Addr, 1))
	u.await("printer", v1alpha1.ReasonServing, "2 of 2")

	ids := make([]int, 100)
	for i := range ids {
		ids[i] = i
	}
	for range 2 {
		equal(u, "queued records", u.decide(u.sender("printer").Send, numbered(ids...)).Queued, len(ids))
	}
	u.callerOf("printer").awaitDelivery(2 * len(ids))
	checkPluginOnKafka(u, "printer", len(ids))
	u.eventually(func() error {
		first, second := u.kubectl("logs", "printer-0", "-c", "meter"), u.kubectl("logs", "printer-1", "-c", "meter")
		if d := compare(first+second, ids); d != (discrepancy{}) || first == "" || second == "" {
			return fmt.Errorf("%+v in the containers' logs:\n%s\nand:\n%s", d, first, second)
		}
		return nil
	})
}
