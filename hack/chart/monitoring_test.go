//go:build integration

package chart

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// certificateName is not the address that Prometheus scrapes, as in a cluster.
const certificateName = "healthy.billing.svc"

// TestMonitoring has a real Prometheus scrape real engines and the real operator.
func TestMonitoring(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.helm(t, append([]string{"install", release, chartDir}, everything...)...)
	all := render(t, everything...)

	var unhealthy atomic.Bool
	operator, stopOperator := c.runOperator(t)
	c.otherMeters(t)
	targets := append(c.streamingMeters(t, &unhealthy), operatorTarget(t, all, operator, &unhealthy))

	p := startPrometheus(t, all, targets)
	// Let these series be seen at zero first.
	checkSelectors(t, p, `dedup_operator_runs_total{deduplicator="failed"} or dedup_verdicts_total{deduplicator="future"}`)
	unhealthy.Store(true)

	want := map[string][]string{
		"DedupMeterStalled":           {"stalled"},
		"DedupUpgradeHalted":          {""},
		"DedupStateLeftBehind":        {"renamed"},
		"DedupRunFailed":              {"failed"},
		"DedupRunMissed":              {"missed"},
		"DedupMeterDown":              {"down"},
		"DedupStateUnusable":          {"unusable"},
		"DedupVolumeFillingUp":        {"filling"},
		"DedupVolumeFull":             {"full"},
		"DedupRequestsFailing":        {"full"},
		"DedupSendersUnauthorized":    {"unauthorized"},
		"DedupCredentialUnusable":     {"emptied"},
		"DedupRecordsInvalid":         {"sidecar"},
		"DedupRecordsRefused":         {"sidecar"},
		"DedupRecordsUndelivered":     {"paused", "sidecar", "unknown"},
		"DedupDeliveryPaused":         {"paused"},
		"DedupRecordsConflict":        {"backlog"},
		"DedupRecordsOutsideAgeLimit": {"backlog", "future"},
		"DedupOutboxOld":              {"late"},
		"DedupOutboxHeld":             {"held"},
		"DedupBackupStale":            {"unsaved"},
		"DedupKafkaLagging":           {"lagging"},
		"DedupKafkaDisconnected":      {"outside"},
		"DedupKafkaPartitionsFailing": {"failing"},
		"DedupKafkaInputSkipped":      {"skipping"},
		// With no kubelet, no streaming meter gets a pod.
		"DedupMeterNotReady": {
			"backlog", "down", "emptied", "failing", "filling", "full", "future", "healthy", "held", "kafka", "lagging", "late", "nearly", "outside",
			"paused", "renamed", "sidecar", "skipping", "unauthorized", "unknown", "unsaved", "unusable", "upgrading",
		},
	}
	rules := shippedRules(t, all)
	eventually(t, func() error { return checkAlerts(t, p, rules, want) })
	for _, r := range rules {
		checkSelectors(t, p, r.Expr)
		if want[r.Alert] == nil && r.Alert != "DedupOperatorDown" {
			t.Errorf("%s was not seen to fire", r.Alert)
		}
	}
	checkEventsAgeOut(t, p, rules)
	checkDashboard(t, p, all)

	stopOperator()
	delete(want, "DedupMeterStalled")
	delete(want, "DedupMeterNotReady")
	delete(want, "DedupUpgradeHalted")
	delete(want, "DedupStateLeftBehind")
	want["DedupOperatorDown"] = []string{""}
	eventually(t, func() error { return checkAlerts(t, p, rules, want) })

	unhealthy.Store(false)
	checkUndeliveredResolves(t, p, rules)
}

// checkUndeliveredResolves checks, with the alert's range shortened to seconds, that it ends
// for the meter whose records were resolved, and goes on for the one where nothing changed.
func checkUndeliveredResolves(t *testing.T, p prometheus, rules []rule) {
	t.Helper()
	r := rules[slices.IndexFunc(rules, func(r rule) bool { return r.Alert == "DedupRecordsUndelivered" })]
	eventually(t, func() error {
		got, err := values(t, p, strings.ReplaceAll(r.Expr, "5m", "3s"), "{{deduplicator}}")
		if err == nil && (got["unknown"] != 0 || got["paused"] == 0) {
			return fmt.Errorf("%s fires for %v", r.Alert, got)
		}
		return err
	})
}

// operatorTarget shows a run that was missed before the first scrape, and others that end later.
func operatorTarget(t *testing.T, all objects, address string, unhealthy *atomic.Bool) target {
	t.Helper()
	operator := endpoint{"http", address, http.DefaultClient}
	eventually(t, func() error {
		text, err := operator.do(t, http.MethodGet, "/metrics", "", "")
		if err == nil && bytes.Count(text, []byte(`phase="Missed"} 0`)) != 3 {
			return errors.New("the operator does not report on the three batch meters")
		}
		return err
	})
	ended := func(name, phase string) edit {
		return set(fmt.Sprintf(`dedup_operator_runs_total\{deduplicator=%q,.*phase=%q\}`, name, phase), 1)
	}
	var always atomic.Bool
	always.Store(true)
	operator.address = operator.edited(t, &always, ended("missed", "Missed"))

	pod := operatorPod(t, all)
	pod.Namespace = releaseNamespace
	return target{pod, operator.edited(t, unhealthy, ended("failed", "Failed"), ended("running", "Succeeded"))}
}

// checkEventsAgeOut checks that the alerts on single events resolve, with their one-hour range shortened to seconds.
func checkEventsAgeOut(t *testing.T, p prometheus, rules []rule) {
	t.Helper()
	for _, r := range rules {
		if !strings.Contains(r.Expr, "offset 1h") {
			continue
		}
		eventually(t, func() error {
			_, err := p.query(t, "absent("+strings.ReplaceAll(r.Expr, "1h", "3s")+")")
			return err
		})
		// The increase alone must fire the alert for a series that is no longer new.
		if r.Alert == "DedupRunFailed" || r.Alert == "DedupRecordsOutsideAgeLimit" {
			_, err := p.query(t, strings.ReplaceAll(r.Expr, "offset 1h", "offset 1s"))
			must(t, err)
		}
	}
}

// streamingMeters returns the pods that the operator asks for, as scrape targets. Seven
// real engines back them, most through a proxy that edits their metrics.
func (c cluster) streamingMeters(t *testing.T, unhealthy *atomic.Bool) (targets []target) {
	t.Helper()
	var keys keyPair
	var err error
	keys.cert, keys.key, err = cert.GenerateSelfSignedCertKey(certificateName, nil, nil)
	must(t, err)
	must(t, c.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "billing", Name: "tls"},
		Data:       map[string][]byte{corev1.TLSCertKey: keys.cert, corev1.TLSPrivateKeyKey: keys.key},
	}))
	healthy := startEngine(t, func(string) bool { return false }, &keys)
	// This receiver refuses one record in ten, so delivery never pauses.
	refused := startEngine(t, func(body string) bool { return strings.Contains(body, `0-0"`) }, nil)
	healthy.sendUsage(t, 72, 24, 4)
	refused.sendUsage(t, 1, 14, 1)

	unauthorized, _ := startEngineWithToken(t, 0, 1)
	// One request in 40 with a wrong token is too few for an alert.
	emptied, tokenFile := startEngineWithToken(t, 39, 1)
	must(t, os.Truncate(tokenFile, 0))

	kafka, kafkaSpec := startKafkaEngine(t)

	broken := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(broken.Close)

	volume := func(outside, within int) []edit {
		return []edit{set("dedup_volume_size_bytes", 100), set("dedup_volume_free_bytes", outside), set("dedup_state_free_bytes", within)}
	}
	with := func(edits ...edit) string { return healthy.edited(t, unhealthy, edits...) }
	const lagSeconds = `dedup_kafka_lag_seconds\{partition="1"\}`
	unavailable := edit{regexp.MustCompile(`route="/v1/records",status="200"`), `route="/v1/records",status="503"`}
	for _, m := range []struct{ name, spec, address string }{
		{"healthy", "{streaming: {http: {tlsSecretName: tls}}}", healthy.address},
		{"sidecar", "{streaming: {meter: {containers: [{name: own, image: own, ports: [{name: http, containerPort: 9000}]}]}}}", refused.address},
		{"unauthorized", "{}", unauthorized.address},
		{"emptied", "{}", emptied.address},
		{"down", "{}", broken.Listener.Addr().String()},
		{"nearly", "{}", with(append(volume(1, 20), set("dedup_outbox_age_seconds", 890))...)},
		{"filling", "{}", with(volume(10, 9)...)},
		{"full", "{}", with(set("dedup_state_full", 1), unavailable)},
		{"unusable", "{}", with(set("dedup_state_usable", 0))},
		{"late", "{}", with(set("dedup_outbox_age_seconds", 910))},
		{"held", "{}", with(set("dedup_outbox_held_records", 3))},
		{"unsaved", "{}", startEngineWithoutBackup(t).address},
		{"paused", "{}", startPausedEngine(t).address},
		{"backlog", "{}", startEngineWithBacklog(t).address},
		{"future", "{}", with(set(`dedup_verdicts_total\{code="TOO_FAR_AHEAD"\}`, 1))},
		{"unknown", "{}", with(set(`dedup_undelivered_records\{code="DELIVERY_UNKNOWN"\}`, 2))},
		{"kafka", kafkaSpec, kafka.edited(t, unhealthy, set(lagSeconds, 290), set(`dedup_kafka_partitions\{state="catching_up"\}`, 1))},
		{"lagging", kafkaSpec, kafka.edited(t, unhealthy, set(lagSeconds, 310))},
		{"failing", kafkaSpec, kafka.edited(t, unhealthy, set(`dedup_kafka_partitions\{state="failing"\}`, 1))},
		{"outside", kafkaSpec, kafka.edited(t, unhealthy, set("dedup_kafka_connected", 0))},
		{"skipping", kafkaSpec, kafka.edited(t, unhealthy, set("dedup_kafka_skipped_messages_total", 7))},
	} {
		c.apply(t, meter(t, "billing", m.name, m.spec))
		targets = append(targets, target{c.meterPod(t, m.name), m.address})
	}
	return targets
}

// otherMeters creates the meters that only the operator reports on.
func (c cluster) otherMeters(t *testing.T) {
	t.Helper()
	c.apply(t, parse(t, []byte(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: billing, name: files},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)))
	c.apply(t, parse(t, []byte(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: billing, name: state-old-0,
		labels: {app.kubernetes.io/managed-by: dedup-operator, dedup.metering.dev/deduplicator: old},
		annotations: {dedup.metering.dev/rule: 'fields=[order] time=processing window=rolling'}},
		spec: {accessModes: [ReadWriteOnce], volumeName: old, resources: {requests: {storage: 1Gi}}}}`)))
	c.apply(t, meter(t, "billing", "renamed", "{match: {type: SpecificFields, fields: [order]}}"))
	const batch = "{mode: Batch, batch: {claimName: files, input: [in.csv], output: out.csv}}"
	for name, spec := range map[string]string{
		"stalled": invalidRule, "suspended": "{suspend: true}", "running": batch, "failed": batch, "missed": batch,
	} {
		c.apply(t, meter(t, "billing", name, spec))
	}
	// With no kubelet, the preflight of the operator's image never ends.
	c.apply(t, meter(t, "billing", "upgrading", "{pod: {image: old}}"))
	c.meterPod(t, "upgrading")
	unpin := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"pod":null}}`))
	must(t, c.Patch(t.Context(), meter(t, "billing", "upgrading", "{}")[0], unpin))
}

// checkAlerts checks that the shortened alerts fire for these meters and no others, and
// that the shipped alerts are still pending if they have a "for" duration.
func checkAlerts(t *testing.T, p prometheus, rules []rule, meters map[string][]string) error {
	t.Helper()
	var want, got []string
	for _, r := range rules {
		shipped := "firing"
		if r.For != "" {
			shipped = "pending"
		}
		for _, name := range meters[r.Alert] {
			want = append(want, fmt.Sprintf("%s %q shortened=true firing", r.Alert, name), fmt.Sprintf("%s %q shortened= %s", r.Alert, name, shipped))
		}
	}

	alerts, err := p.alerts(t)
	if err != nil {
		return err
	}
	for _, a := range alerts {
		alert, name := a.Labels["alertname"], a.Labels["deduplicator"]
		// The other meters report this machine's own disk, which may be as full as that.
		if alert == "DedupVolumeFillingUp" && name != "filling" && name != "nearly" {
			continue
		}
		got = append(got, fmt.Sprintf("%s %q shortened=%s %s", alert, name, a.Labels["shortened"], a.State))
		if text := a.Annotations["description"]; name != "" && !strings.Contains(text, "billing/"+name) || strings.ContainsAny(text, "<{") {
			return fmt.Errorf("%s for %s says: %s", alert, name, text)
		}
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("the alerts (-want +got):\n%s", diff)
	}
	return nil
}

var selector = regexp.MustCompile(`\b(up|dedup_\w+)(\{[^}]*\})?`)

// checkSelectors finds a misspelt metric or label even if the whole expression has a result without it.
func checkSelectors(t *testing.T, p prometheus, expr string) {
	t.Helper()
	selectors := selector.FindAllString(expr, -1)
	if len(selectors) == 0 {
		t.Errorf("%s reads none of the project's metrics", expr)
	}
	for _, s := range selectors {
		eventually(t, func() error {
			_, err := p.query(t, s)
			return err
		})
	}
}

func TestDisabledAlerts(t *testing.T) {
	t.Parallel()
	want := slices.DeleteFunc(shippedRules(t, render(t, everything...)), func(r rule) bool { return r.Alert == "DedupOutboxOld" })
	got := shippedRules(t, render(t, "--set", "prometheusRule.enabled=true,prometheusRule.disabledAlerts={DedupOutboxOld}"))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryAlertIsDocumented(t *testing.T) {
	t.Parallel()
	page := readFile(t, root+"/docs/reference/metrics.md")
	for _, r := range shippedRules(t, render(t, everything...)) {
		if row := fmt.Sprintf("| `%s` | %s | %s |", r.Alert, r.Labels["severity"], r.For); !bytes.Contains(page, []byte(strings.ReplaceAll(row, "|  |", "| |"))) {
			t.Errorf("docs/reference/metrics.md has no row that starts with %s", row)
		}
	}
}
