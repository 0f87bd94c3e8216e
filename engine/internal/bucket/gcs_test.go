package bucket

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// The tests that need a server are in hack/buckets. An emulator takes no credentials.
func TestGCSWithoutCredentials(t *testing.T) {
	metadata := httptest.NewServer(http.NotFoundHandler())
	defer metadata.Close()
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	t.Setenv("STORAGE_EMULATOR_HOST_GRPC", "")
	captured, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer captured.Close()

	var pool Pool
	defer pool.Close()
	stdout := os.Stdout
	os.Stdout = captured
	private := pool.Check(t.Context(), bucketurl.URL{Scheme: "gs", Bucket: "usage"})
	public := pool.Check(t.Context(), bucketurl.URL{Scheme: "gs", Bucket: "usage", Options: "anonymous=true"})
	os.Stdout = stdout

	if private == nil || !strings.Contains(private.Error(), "missing.json") {
		t.Errorf("a private bucket gave %v, want the name of the missing file", private)
	}
	if public != nil {
		t.Errorf("a public bucket gave %v", public)
	}
	if printed, err := os.ReadFile(captured.Name()); err != nil || len(printed) > 0 {
		t.Errorf("standard output has %q (%v)", printed, err)
	}
}
