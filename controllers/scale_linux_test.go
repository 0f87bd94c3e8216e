package controllers

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
)

const fleetSize = 1000

// BenchmarkFleet runs the operator's binary with 1,000 streaming meters, and 200 MiB of
// unrelated Secrets and pods. It reports the time until all meters have their objects and
// a status, the peak memory once they serve, and the writes at rest, which must be zero
// even after a restart. It then gives the operator an image whose preflight never passes.
func BenchmarkFleet(b *testing.B) {
	program := filepath.Join(b.TempDir(), "dedup-operator")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", program, "./cmd/dedup-operator").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for b.Loop() {
		err := withAPIServer(func(c cluster) error {
			fleet{b, c, program}.measure()
			return nil
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}

type fleet struct {
	*testing.B
	cluster
	program string
}

func (f fleet) measure() {
	f.each(100, f.createUnrelated)
	f.each(fleetSize, func(meta metav1.ObjectMeta) error {
		return f.admin.Create(f.Context(), &v1alpha1.Deduplicator{ObjectMeta: meta})
	})

	start := time.Now()
	first := f.startOperator(testImage.Name)
	f.awaitAll(first, v1alpha1.ReasonClaimNotBound)
	f.ReportMetric(time.Since(start).Seconds(), "s-to-objects")
	var sets appsv1.StatefulSetList
	must(f.B, f.admin.List(f.Context(), &sets))
	if len(sets.Items) != fleetSize {
		f.Fatalf("there are %d StatefulSets", len(sets.Items))
	}

	f.each(fleetSize, f.makeReady)
	f.awaitAll(first, v1alpha1.ReasonServing)
	// The last events are still on their way. After that, the wait outlasts every poll.
	time.Sleep(pollInterval)
	before := first.sum(writes)
	time.Sleep(idlePollInterval + pollInterval)
	atRest, peak := first.sum(writes)-before, first.peakMiB()
	first.stop()

	second := f.startOperator(testImage.Name)
	f.awaitAll(second, v1alpha1.ReasonServing)
	atRest += second.sum(writes)
	f.ReportMetric(max(peak, second.peakMiB()), "peak-MiB")
	second.stop()
	f.ReportMetric(atRest, "writes-at-rest")
	if atRest > 0 || before == 0 {
		f.Errorf("%v writes were counted at rest, and %v before", atRest, before)
	}
	f.measureHeldUpgrade()
}

func (f fleet) measureHeldUpgrade() {
	start := time.Now()
	o := f.startOperator("dedup:mistyped")
	defer o.stop()
	f.awaitSeries(o, regexp.MustCompile(`(?m)^dedup_operator_meter_upgrade\{.*\} (.*)$`))
	f.ReportMetric(time.Since(start).Seconds(), "s-to-report-upgrade")
	f.awaitAll(o, v1alpha1.ReasonServing)

	var sets appsv1.StatefulSetList
	var jobs batchv1.JobList
	must(f.B, errors.Join(f.admin.List(f.Context(), &sets), f.admin.List(f.Context(), &jobs)))
	changed := slices.DeleteFunc(sets.Items, func(set appsv1.StatefulSet) bool { return set.Generation == 1 })
	if len(changed) > 0 || len(jobs.Items) != 1 {
		f.Errorf("%d StatefulSets have changed, and there are %d preflight Jobs", len(changed), len(jobs.Items))
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (f fleet) each(count int, do func(metav1.ObjectMeta) error) {
	var group errgroup.Group
	group.SetLimit(4)
	for i := range count {
		group.Go(func() error { return do(metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("meter-", i)}) })
	}
	must(f.B, group.Wait())
}

func (f fleet) createUnrelated(meta metav1.ObjectMeta) error {
	meta.Name += "-unrelated"
	mebibyte := strings.Repeat("x", 1<<20)
	return errors.Join(
		f.admin.Create(f.Context(), &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"a": mebibyte}}),
		f.admin.Create(f.Context(), &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "a", Image: "a", Args: []string{mebibyte}}},
		}}))
}

// makeReady does what the StatefulSet's controller would.
func (f fleet) makeReady(meta metav1.ObjectMeta) error {
	set := &appsv1.StatefulSet{ObjectMeta: meta}
	if err := f.admin.Get(f.Context(), client.ObjectKeyFromObject(set), set); err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Namespace, pod.Name = meta.Namespace, meta.Name+"-0"
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "state"})
	set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}
	return errors.Join(f.admin.Create(f.Context(), pod), f.admin.Status().Update(f.Context(), set))
}

// awaitAll reads the operator's metrics, since listing the meters would slow the API server.
func (f fleet) awaitAll(o operatorProcess, reason string) {
	f.awaitSeries(o, regexp.MustCompile(`(?m)^dedup_operator_meter_state\{.*reason="`+reason+`"\} (.*)$`))
}

func (f fleet) awaitSeries(o operatorProcess, series *regexp.Regexp) {
	for deadline := time.Now().Add(5 * time.Minute); o.sum(series) < fleetSize; time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("only %v meters match %s", o.sum(series), series)
		}
	}
}

type operatorProcess struct {
	*testing.B
	cmd     *exec.Cmd
	metrics string
}

var writes = regexp.MustCompile(`(?m)^rest_client_requests_total\{.*method="(?:POST|PUT|PATCH|DELETE)"\} (.*)$`)

func (f fleet) startOperator(image string) operatorProcess {
	kubeconfig, err := f.operator.KubeConfig()
	must(f.B, err)
	path := filepath.Join(f.TempDir(), "kubeconfig")
	must(f.B, os.WriteFile(path, kubeconfig, 0o600))
	free, err := new(net.ListenConfig).Listen(f.Context(), "tcp", "127.0.0.1:0")
	must(f.B, err)
	must(f.B, free.Close())

	cmd := exec.CommandContext(f.Context(), f.program,
		"--kubeconfig", path, "--engine-image", image, "--health-address", "0", "--metrics-address", free.Addr().String())
	// Measure memory with the default, which TestMain has changed.
	cmd.Env = append(os.Environ(), "GOGC=100")
	must(f.B, cmd.Start())
	return operatorProcess{f.B, cmd, "http://" + free.Addr().String() + "/metrics"}
}

func (o operatorProcess) stop() {
	must(o.B, o.cmd.Process.Signal(os.Interrupt))
	must(o.B, o.cmd.Wait())
}

// sum adds up the values that series captures. It is 0 until the operator listens.
func (o operatorProcess) sum(series *regexp.Regexp) (total float64) {
	request, err := http.NewRequestWithContext(o.Context(), http.MethodGet, o.metrics, nil)
	must(o.B, err)
	response, err := http.DefaultClient.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return 0
	}
	must(o.B, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(o.B, err)
	return o.add(series, text)
}

func (o operatorProcess) peakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", o.cmd.Process.Pid))
	must(o.B, err)
	return o.add(regexp.MustCompile(`VmHWM:\s+(\d+) kB`), status) / 1024
}

func (o operatorProcess) add(numbers *regexp.Regexp, text []byte) (total float64) {
	for _, match := range numbers.FindAllSubmatch(text, -1) {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		must(o.B, err)
		total += value
	}
	return total
}
