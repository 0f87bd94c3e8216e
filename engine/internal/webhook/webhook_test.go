package webhook

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backoff"
)

var delivery = engine.Delivery{Key: "k", Shape: Receiver{}.Shape(), Records: [][]byte{[]byte(`{"id":1}`), []byte(`{ "id": 2 }`)}}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestBodies(t *testing.T) {
	got := make(chan string, 1)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- fmt.Sprintf("%s %s %s %s", r.Method, r.Header.Get("Idempotency-Key"), r.Header.Get("Content-Type"), body)
	})
	for r, want := range map[Receiver]string{
		{}:                              "POST k application/x-ndjson {\"id\":1}\n{ \"id\": 2 }\n",
		{Format: Array}:                 `POST k application/json [{"id":1},{ "id": 2 }]`,
		{Format: Array, WrapIn: `ev"s`}: `POST k application/json {"ev\"s":[{"id":1},{ "id": 2 }]}`,
		{Format: Object}:                `POST k application/json {"id":1}`,
	} {
		// The settings of the moment do not count.
		now := Receiver{URL: url, Format: Array, WrapIn: "other"}
		if err := now.Receive(t.Context(), engine.Delivery{Key: "k", Shape: r.Shape(), Records: delivery.Records[:min(2, r.MaxRecords())]}); err != nil {
			t.Fatal(err)
		}
		if got := <-got; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestHeadersAreReadForEachAttempt(t *testing.T) {
	got := make(chan string, 1)
	r := Receiver{HeadersDir: t.TempDir(), URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		got <- fmt.Sprint(r.Header["Authorization"], r.Header["Content-Type"], r.Header["Idempotency-Key"])
	})}
	write(t, r.HeadersDir, "..data", "\x00")
	write(t, r.HeadersDir, "content-type", "application/cloudevents-batch+json")
	write(t, r.HeadersDir, "Idempotency-Key", "fixed")
	for _, token := range []string{"Bearer first", "Bearer second"} {
		write(t, r.HeadersDir, "Authorization", token+"\n")
		if err := r.Receive(t.Context(), delivery); err != nil {
			t.Fatal(err)
		}
		if got, want := <-got, "["+token+"] [application/cloudevents-batch+json] [k]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	write(t, r.HeadersDir, "Authorization", "hunter22\r\nX-Other: 1")
	if err := r.Receive(t.Context(), delivery); err == nil || strings.Contains(err.Error(), "hunter22") || len(got) > 0 {
		t.Errorf("a value of two lines: got %v", err)
	}
}

func TestAnswers(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "Authorization", "Bearer hunter22")
	for status, want := range map[int]string{
		200: "done", 202: "done", 204: "done", 400: "refused", 413: "refused", 422: "refused",
		301: "again", 302: "again", 307: "again", 401: "again", 404: "again", 409: "again", 415: "again", 429: "again", 500: "again",
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/in" {
				t.Errorf("the redirect %d was followed", status)
			}
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "no: Bearer hunter22 key=hunter33 "+strings.Repeat("é", 5000))
		})
		err := Receiver{URL: url + "/in?key=hunter33", HeadersDir: dir}.Receive(t.Context(), delivery)
		got, said := "again", fmt.Sprint(err)
		if refusal, ok := errors.AsType[*engine.RefusalError](err); ok {
			if got, said = "refused", refusal.Answer; !strings.Contains(said, "no: Bearer [redacted]") || len(said) > maxAnswer+100 {
				t.Errorf("%d: the answer is kept as %q", status, said)
			}
		} else if err == nil {
			got = "done"
		}
		if got != want || strings.Contains(said, "hunter") || status == 429 && backoff.Delay(1, err) != 90*time.Second {
			t.Errorf("%d: %s with %.100q, want %s", status, got, said, want)
		}
	}
}

func TestAFormatThatWasMendedIsNotRetriedForEver(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnsupportedMediaType) })
	if _, ok := errors.AsType[*engine.RefusalError](Receiver{URL: url, Format: Array}.Receive(t.Context(), delivery)); !ok {
		t.Error("the old format is not refused")
	}
}

func TestALostConnectionShowsNoURL(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if err := (Receiver{URL: url + "/hunter22?key=hunter33"}).Receive(t.Context(), delivery); err == nil || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v", err)
	}
}
