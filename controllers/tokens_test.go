package controllers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/server"
)

// describeTokens puts a star after each token that has been used.
func describeTokens(statuses []v1alpha1.TokenStatus) string {
	var words []string
	for _, s := range statuses {
		words = append(words, s.Name+"="+string(s.State)+map[bool]string{true: "*"}[s.LastUsedTime != nil])
	}
	return strings.Join(words, " ")
}

func TestATokenIsActiveOnlyWhileEveryPodAcceptsIt(t *testing.T) {
	t.Parallel()
	var last []v1alpha1.TokenStatus
	for _, step := range []struct {
		when    string
		samples []podTokens
		want    string
	}{
		{"no pod runs", nil, "send.new=Pending"},
		{"one pod is behind", []podTokens{{"send.new": 120}, {"send.old": 60}}, "send.new=Pending* send.old=Revoking*"},
		{"that pod cannot be asked", []podTokens{{"send.new": 120}, nil}, "send.new=Pending* send.old=Revoking*"},
		{"both have restarted", []podTokens{{"send.new": 0}, {"send.new": 0}}, "send.new=Active*"},
	} {
		last = tokenStatuses([]string{"send.new"}, step.samples, last)
		if got := describeTokens(last); got != step.want {
			t.Errorf("%s: got %s, want %s", step.when, got, step.want)
		}
	}
}

func TestTheStatusFollowsARotationOnARealEngine(t *testing.T) {
	f := newFixture(t)
	const spec = "{streaming: {http: {tokenSecretName: mine, namedTokensSecretName: named}}}"
	f.createSecret("mine", map[string]string{"token": hidden + "-0"})
	f.setSpec(spec)
	f.await("Reconciling", "SecretMissing", "spec.streaming.http.namedTokensSecretName")
	secret := f.createSecret("named", map[string]string{"send.old": hidden + "-1"})

	dir := t.TempDir()
	mount := func(name, value string) { f.must(os.WriteFile(filepath.Join(dir, name), []byte(value), 0o600)) }
	mount("token", hidden+"-0")
	mount("send.old", hidden+"-1")
	rule, err := validate(manifestOf(meterName, "{}"))
	f.must(err)
	e, err := engine.Open(t.TempDir(), rule, engine.Options{})
	f.must(err)
	defer e.Close()
	api := httptest.NewServer(server.New(e, server.Options{TokenFile: filepath.Join(dir, "token"), TokensDir: dir}))
	defer api.Close()
	placeEngine("127.0.11.1", api)
	pod := f.launch(spec)
	f.setPodStatus(pod, "{podIP: 127.0.11.1, "+readyEngine+"}")
	f.setReadyReplicas(1)
	want := func(tokens string) {
		t.Helper()
		f.eventually(func() (bool, string) {
			f.patch(pod, fmt.Sprintf(`{"metadata":{"annotations":{"scrape":"%d"}}}`, time.Now().UnixNano()))
			got := describeTokens(get[v1alpha1.Deduplicator](f, meterName).Status.Tokens)
			return got == tokens, got
		})
	}
	want("send.old=Active token=Active")
	template := f.template()

	f.patch(secret, `{"stringData":{"send.new":"`+hidden+`-2","write.a":"`+hidden+`","token":"`+hidden+`"}}`)
	want("send.new=Pending send.old=Active token=Active")
	f.await("Ready", "Serving", `"token" is read only from Secret mine`)
	f.awaitEvent("Warning", "TokensIgnored", `"write.a" is not send.NAME`)
	mount("send.new", hidden+"-2")
	want("send.new=Active send.old=Active token=Active")

	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/stats", nil)
	request.Header.Set("Authorization", "Bearer "+hidden+"-2")
	api.Config.Handler.ServeHTTP(httptest.NewRecorder(), request)
	f.patch(secret, `{"data":{"send.old":null}}`)
	want("send.new=Active* send.old=Revoking token=Active")
	f.must(os.Remove(filepath.Join(dir, "send.old")))
	want("send.new=Active* token=Active")
	equal(f, "the template", f.template(), template)
	f.checkNothingShows()
	f.checkAtRest()

	f.remove(&corev1.Secret{ObjectMeta: f.named("named")})
	want("send.new=Revoking* token=Active")
	f.setSpec("{}")
	want("")
}
