package admincli

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine"
)

func TestBackupIsPrivateAndRestores(t *testing.T) {
	t.Chdir(t.TempDir())
	withMeter(t, func(f *fixture) {
		f.send(`{"id":1}`, `{"id":2}`)
		f.want("backup backup.db -o table", 0, "Saved and verified backup.db: 2 keys, 0 records waiting for delivery, as of 2000-01-01T00:00:00Z.\n", "")
		must(t, os.Symlink("backup.db", "link"))
		for args, message := range map[string]string{
			"": "one local file", "-": "one local file", "s3://bucket/a.db": "one local file",
			".": "not a regular file", "link": "not a regular file", "gone/a.db": "cannot write gone/a.db: no such file",
		} {
			f.want("backup "+args, exitcode.Failed, "", message)
		}
	})
	if info, err := os.Stat("backup.db"); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	snapshot, err := os.ReadFile("backup.db")
	must(t, err)
	withState(t, restore(t, string(snapshot)), byID, engine.Options{Outbox: true}, func(f *fixture) {
		if got := f.output("status"); !strings.HasPrefix(got, `{"stats":{`) || !strings.Contains(got, `"keys":2`) {
			t.Errorf("the restored meter has %s", got)
		}
	})
}

func TestABadSnapshotLeavesTheOldBackup(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("backup.db", []byte("old"), 0o600))
	withMeter(t, func(f *fixture) {
		f.send(`{"id":1}`, `{"note":"in the error output"}`)
		good := f.get("/v1/snapshot")
		const binary = "application/octet-stream"
		for name, test := range map[string]struct{ contentType, body, want string }{
			"empty":     {binary, "", "cannot be verified"},
			"truncated": {binary, good[:len(good)/2], "cannot be verified"},
			"damaged":   {binary, strings.ReplaceAll(good, "in the error output", "in the error 0utput"), "cannot be verified"},
			"a page":    {"text/html", "Please sign in", "did not come from a meter"},
		} {
			f.api = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", test.contentType)
				_, _ = io.WriteString(w, test.body)
			})
			code, stderr := f.runTo(io.Discard, "backup", "backup.db")
			files, _ := filepath.Glob("*")
			kept, _ := os.ReadFile("backup.db")
			if code != exitcode.Failed || !strings.Contains(stderr, test.want) || len(files) != 1 || string(kept) != "old" {
				t.Errorf("%s: got exit %d, %q, the files %q and %d bytes", name, code, stderr, files, len(kept))
			}
		}
	})
}
