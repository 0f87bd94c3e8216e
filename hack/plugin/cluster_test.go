// Package plugin tests kubectl-dedup against a real API server and real meters.
package plugin

import (
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/engine/server"
	"metering.dev/dedup/hack/internal/apiserver"
)

// testCluster is a real API server. It is also the kubelet of the one node, whose pods are real meters on loopback.
type testCluster struct {
	*testing.T
	api                 *apiserver.Server
	program, kubeconfig string
	// addresses has that of each pod's meter, by the pod's name.
	addresses *sync.Map
}

func (c testCluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func startCluster(t *testing.T) testCluster {
	t.Helper()
	api, err := apiserver.Start("../../config/crd/dedup.metering.dev_deduplicators.yaml")
	c := testCluster{T: t, api: api, addresses: &sync.Map{}}
	c.must(err)
	t.Cleanup(func() { c.must(api.Stop()) })
	// Go caches a test's result until a file that the test itself has read changes.
	c.must(filepath.WalkDir("../../engine", func(_ string, _ fs.DirEntry, err error) error { return err }))
	c.program = filepath.Join(t.TempDir(), "kubectl-dedup")
	if out, err := exec.CommandContext(t.Context(), "make", "-C", "../..", c.program, "BIN="+filepath.Dir(c.program)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	admin, err := api.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, nil)
	c.must(err)
	config, err := admin.KubeConfig()
	c.must(err)
	c.kubeconfig = c.file(string(config))

	kubelet := httptest.NewTLSServer(c)
	t.Cleanup(kubelet.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(netip.MustParseAddrPort(kubelet.Listener.Addr().String()).Port())
	c.must(api.Admin.Create(t.Context(), node))
	return c
}

// ServeHTTP forwards a port, as the kubelet does at /portForward/NAMESPACE/POD.
func (c testCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	streams := make(chan httpstream.Stream, 2)
	session := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			streams <- s
		}()
		return nil
	})
	defer session.Close()
	byType := map[string]httpstream.Stream{}
	for len(byType) < 2 {
		select {
		case s := <-streams:
			byType[s.Headers().Get(corev1.StreamType)] = s
		case <-session.CloseChan():
			return
		}
	}
	data := byType[corev1.StreamTypeData]
	address, hasMeter := c.addresses.Load(filepath.Base(r.URL.Path))
	if !hasMeter || data.Headers().Get(corev1.PortHeader) != "8080" {
		go io.Copy(io.Discard, data) //nolint:errcheck // It ends with the session.
		fmt.Fprint(byType[corev1.StreamTypeError], "connection refused in the pod")
		byType[corev1.StreamTypeError].Close()
		<-session.CloseChan()
		return
	}
	conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", fmt.Sprint(address))
	if err != nil {
		return
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(data, conn)
		data.Close()
	}()
	_, _ = io.Copy(conn, data)
}

func (c testCluster) file(text string) string {
	path := filepath.Join(c.TempDir(), "file")
	c.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// create creates an object in the default namespace, with its status.
func (c testCluster) create(format string, args ...any) {
	c.Helper()
	var object unstructured.Unstructured
	c.must(yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object))
	object.SetNamespace("default")
	status := object.Object["status"]
	c.must(c.api.Admin.Create(c.Context(), &object))
	if status != nil {
		object.Object["status"] = status
		c.must(c.api.Admin.Status().Update(c.Context(), &object))
	}
}

func (c testCluster) deduplicator(name, fields string) {
	c.Helper()
	c.create("{apiVersion: dedup.metering.dev/v1alpha1, kind: Deduplicator, metadata: {name: %s}, %s}", name, fields)
}

func (c testCluster) secret(name, data string) {
	c.Helper()
	c.create("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {%s}}", name, data)
}

const (
	ready         = `conditions: [{type: Ready, status: "True"}]`
	engineRunning = `initContainerStatuses: [{name: dedup, image: x, imageID: x, ready: true, restartCount: 0, state: {running: {}}}]`
)

func (c testCluster) pod(name, meter, status string) {
	c.Helper()
	c.create(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s: %s}}, status: {%s},
		spec: {nodeName: node, initContainers: [{name: dedup, image: x, restartPolicy: Always}], containers: [{name: meter, image: x}]}}`, name, "dedup.metering.dev/deduplicator", meter, status)
}

func (c testCluster) deletePod(name string) {
	c.Helper()
	c.must(c.api.Admin.Delete(c.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}}, client.GracePeriodSeconds(0)))
}

// serve runs a pod's meter, whose two tokens are "sender" and "admin". The certificate may be nil.
func (c testCluster) serve(pod string, certificate *tls.Certificate) {
	c.Helper()
	rule, err := manifest.Compile(v1alpha1.DeduplicatorSpec{})
	c.must(err)
	meter, err := engine.Open(c.TempDir(), rule, engine.Options{})
	c.must(err)
	site := httptest.NewUnstartedServer(server.New(meter, server.Options{TokenFile: c.file("sender"), AdminTokenFile: c.file("admin")}))
	if certificate != nil {
		site.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12}
		site.StartTLS()
	} else {
		site.Start()
	}
	c.Cleanup(func() {
		site.Close()
		c.must(meter.Close())
	})
	c.addresses.Store(pod, site.Listener.Addr().String())
}

// try returns a command's exit code, and all that it prints.
func (c testCluster) try(args string) (int, string) {
	cmd := exec.CommandContext(c.Context(), c.program, strings.Fields("--kubeconfig "+c.kubeconfig+" "+args)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		c.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

func (c testCluster) want(args string, code int, parts ...string) {
	c.Helper()
	got, said := c.try(args)
	if got != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(said, part) }) {
		c.Errorf("%s: got exit %d, want %d and %q in:\n%s", args, got, code, parts, said)
	}
}
