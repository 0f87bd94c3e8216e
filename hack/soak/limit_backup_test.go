//go:build soak

package soak

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// slowS3 takes uploads slowly. It keeps none, so the meter starts the next at once.
type slowS3 struct{ parts atomic.Int64 }

func (s *slowS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // The meter may stop during an upload.
	switch query := r.URL.Query(); {
	case r.Method == http.MethodGet:
		fmt.Fprint(w, "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>")
	case query.Has("uploads"):
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case query.Has("partNumber"):
		s.parts.Add(1)
		time.Sleep(200 * time.Millisecond)
		w.Header().Set("ETag", `"1"`)
	case r.Method == http.MethodPost:
		fmt.Fprint(w, "<CompleteMultipartUploadResult/>")
	}
}

// An upload's buffers come on top of what the requests may use.
func TestHeavyLoadsDuringABackup(t *testing.T) {
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	c := containers[0]
	for _, l := range loadsWithin(c.maxBody, c.maxRecords) {
		if !l.heavy {
			continue
		}
		t.Run(l.name, func(t *testing.T) {
			var store slowS3
			server := httptest.NewServer(&store)
			t.Cleanup(server.Close)
			sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
			t.Cleanup(sink.Close)
			spec := fmt.Sprintf("{onDuplicate: Pass, streaming: {http: {output: {url: %q}}, storage: {backup: {url: %q, interval: 1s}}}}",
				sink.URL, "s3://backups/meter?use_path_style=true&endpoint="+server.URL)
			m := startMeter(t, withMemoryLimit(t, dedup(t, production), c.limit), spec, t.TempDir())
			defer watchAnonymousMemory(t, m.process)()
			fillBuffers(t, m)
			// The error entries of these duplicates make a snapshot of many parts.
			load{want: 200, clients: 1, body: func() string { return duplicates(c.maxBody, c.maxRecords) }}.check(t, m)
			for deadline := time.Now().Add(waitLimit); store.parts.Load() < 8 && !t.Failed(); l.firstClient += clientCount {
				if time.Now().After(deadline) {
					t.Fatalf("only %d parts were uploaded", store.parts.Load())
				}
				l.check(t, m)
			}
			if memoryOf(m.process, "VmHWM") == 0 {
				t.Error("the meter has ended")
			}
		})
	}
}
