//go:build integration

package buckets

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/hack/internal/child"
)

// A meter is a "dedup serve" with a backup folder. Its receiver is down, so that large records make a large state.
type meter struct {
	folder
	dir    string
	client client.Client
	// stop sends the process a signal, and waits for its end.
	stop func(os.Signal)
}

func (f folder) newMeter(backup string) *meter {
	m := &meter{folder: f, dir: f.TempDir()}
	m.configure(backup)
	return m
}

// configure takes the members of storage.
func (m *meter) configure(storage string) {
	m.must(os.WriteFile(filepath.Join(m.dir, "meter.yaml"), fmt.Appendf(nil, `apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata: {name: meter}
spec: {streaming: {http: {output: {url: "http://%s"}}, storage: {%s}}}`, reserve(m.T), storage), 0o600))
}

func (m *meter) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(m.Context(), 2*time.Minute)
	m.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Getenv(programVariable), append(args, "-f", "meter.yaml", "--state", "state")...)
	cmd.Dir = m.dir
	child.EndWithParent(cmd)
	return cmd
}

func (m *meter) exits(code int, command string, says ...string) {
	m.Helper()
	cmd := m.command(strings.Fields(command)...)
	output, _ := cmd.CombinedOutput()
	for _, text := range says {
		if cmd.ProcessState.ExitCode() != code || !bytes.Contains(output, []byte(text)) {
			m.Fatalf("%s: want %d and %q, got %v and:\n%s", command, code, text, cmd.ProcessState, output)
		}
	}
}

func (m *meter) start() *meter {
	m.Helper()
	address := reserve(m.T).String()
	cmd := m.command("serve", "--listen", address)
	cmd.Stderr = m.Output()
	m.must(cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	m.client.URL, m.stop = "http://"+address, func(signal os.Signal) {
		_ = cmd.Process.Signal(signal) // It may have ended.
		_ = wait()
	}
	stop := m.stop
	m.Cleanup(func() { stop(os.Kill) })
	m.awaitMetric("dedup_state_usable 1")
	return m
}

func (m *meter) metrics() string {
	request, err := http.NewRequestWithContext(m.Context(), http.MethodGet, m.client.URL+"/metrics", nil)
	m.must(err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // The caller tries again.
	return string(text)
}

func (m *meter) awaitMetric(line string) {
	m.Helper()
	m.await(line, func() bool { return strings.Contains(m.metrics(), "\n"+line) })
}

func (m *meter) awaitBackup() {
	m.Helper()
	m.awaitMetric("dedup_backup_last_success_timestamp_seconds 1.")
}

func (f folder) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("timed out waiting for", what)
		}
	}
}

func (m *meter) accepted(records string) int {
	m.Helper()
	answer, err := m.client.Send(m.Context(), client.Batch{Body: []byte(records)})
	m.must(err)
	return answer.Accepted
}

func (f folder) backup(settings string) string {
	return fmt.Sprintf("backup: {url: %q, %s}", f.url("meter/"+f.harmlessOption()), settings)
}

// withLargeState returns a stopped meter whose snapshot takes several parts.
func (f folder) withLargeState() *meter {
	m := f.newMeter("").start()
	m.accepted(megabytes(multipart))
	m.stop(syscall.SIGTERM)
	m.configure(f.backup(""))
	return m
}

func testBackupAndRestore(f folder) {
	m := f.withLargeState().start()
	m.awaitBackup()
	m.stop(syscall.SIGTERM)
	m.start().awaitBackup()
	m.stop(syscall.SIGTERM)
	names := slices.Collect(maps.Keys(f.get("meter/")))
	equal(f, "snapshots after a restart", len(names), 1)

	for _, url := range []string{"meter", "meter/" + names[0]} {
		m = f.newMeter(f.backup(""))
		m.exits(4, "serve --listen 127.0.0.1:0", "its backup folder holds a snapshot of 20", "stateEpoch: 1")
		m.configure(fmt.Sprintf("restore: {url: %q, replace: true}", f.url(url)))
		m.exits(0, "restore", "Downloading "+f.url("meter/"+names[0]), "Restored 17 keys", "The snapshot was taken at 20")
		m.configure(fmt.Sprintf("restore: {url: %q, replace: true}", f.url(url+f.harmlessOption())))
		m.exits(0, "restore", "already done")
	}
	equal(f, "accepted of one new record and the repeats", m.start().accepted(megabytes(multipart+1)), 1)

	m = f.newMeter(fmt.Sprintf("restore: {url: %q}", f.url("met")))
	m.exits(1, "restore", "is neither a snapshot nor a folder")
}

func testBackupRetention(f folder) {
	f.put(objects{"meter/by-hand.db": "x"})
	f.newMeter(f.backup("interval: 1s, retention: 1s")).start().awaitBackup()
	f.await("the first snapshot's deletion", func() bool {
		first, _, err := f.bucket.ListPage(f.Context(), blob.FirstPageToken, 10, &blob.ListOptions{Prefix: f.prefix + "meter/0000000001"})
		f.must(err)
		return len(first) == 0
	})
	exists, err := f.bucket.Exists(f.Context(), f.prefix+"meter/by-hand.db")
	f.must(err)
	equal(f, "another object is kept", exists, true)
}

func testInterruptedBackup(f folder) {
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		m := f.withLargeState()
		reached, proceed := make(chan struct{}), make(chan struct{})
		var once sync.Once
		f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if isPart(r) {
				once.Do(func() { close(reached) })
				<-proceed
			}
			server.ServeHTTP(w, r)
		})
		m.start()
		select {
		case <-reached:
		case <-time.After(time.Minute):
			f.Error("no part was uploaded")
		}
		equal(f, "accepted during an upload", m.accepted(`{"id":"new"}`), 1)
		var stopping sync.WaitGroup
		stopping.Go(func() { m.stop(signal) })
		f.await("the meter to stop listening", func() bool { return m.metrics() == "" })
		close(proceed)
		stopping.Wait()
		equal(f, "objects", len(f.get("meter/")), 0)
		if signal == os.Kill {
			f.abortUploads()
		}
		f.noUnfinishedUploads()
	}
}

// abortUploads does what a lifecycle rule would on S3.
func (f folder) abortUploads() {
	var client *s3.Client
	if !f.bucket.As(&client) {
		return
	}
	uploads, err := client.ListMultipartUploads(f.Context(), &s3.ListMultipartUploadsInput{Bucket: new(bucketName)})
	f.must(err)
	for _, u := range uploads.Uploads {
		_, err := client.AbortMultipartUpload(f.Context(), &s3.AbortMultipartUploadInput{Bucket: new(bucketName), Key: u.Key, UploadId: u.UploadId})
		f.must(err)
	}
}

func testBackupWithTheStoreDown(f folder) {
	withState := f.newMeter(f.backup("interval: 1s")).start()
	withState.awaitBackup()
	withState.stop(syscall.SIGTERM)
	f.through(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		refuse(w, r, http.StatusForbidden, "AccessDenied", "Access denied.")
	})
	f.newMeter(f.backup("")).exits(1, "serve --listen 127.0.0.1:0", "starts empty only once", "cannot list "+f.url("meter"))
	equal(f, "accepted by a meter that has state", withState.start().accepted(`{"id":1}`), 1)
	withState.awaitMetric(`dedup_backup_failing{reason="error"} 1`)
	f.proxy.handle.Store(nil)
	withState.awaitMetric(`dedup_backup_failing{reason="error"} 0`)
}

func testBackupWithChecksums(f folder) {
	for _, store := range []handler{refuseChecksums, requireChecksums} {
		f.through(store)
		m := f.withLargeState().start()
		m.awaitBackup()
		for name := range f.get("meter/") {
			f.must(f.bucket.Delete(f.Context(), f.prefix+"meter/"+name))
		}
	}
}
