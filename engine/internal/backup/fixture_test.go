package backup

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/window"
)

// faults are what is wrong with a memoryStore.
type faults struct {
	list, write, remove error
	hangs, truncates    bool
	// skew is how far the store's clock is ahead of the meter's.
	skew time.Duration
}

type storedObject struct {
	content  []byte
	modified time.Time
}

// memoryStore stands in for a bucket, so that a test can run on a fake clock. hack/buckets uses real ones.
type memoryStore struct {
	mu      sync.Mutex
	objects map[string]storedObject
	faults  faults
	uploads atomic.Int64
}

func (s *memoryStore) Walk(_ context.Context, pattern bucketurl.URL, visit func(bucket.Object)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.list != nil {
		return s.faults.list
	}
	for key, o := range s.objects {
		if bucket.Matches(pattern, key) {
			visit(bucket.Object{URL: pattern.WithKey(key), Size: int64(len(o.content)), Modified: o.modified})
		}
	}
	return nil
}

func (s *memoryStore) Open(ctx context.Context, object bucket.Object) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	content := bytes.NewReader(s.objects[object.Key].content)
	if !s.faults.hangs {
		return io.NopCloser(content), nil
	}
	rest, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	return io.NopCloser(io.MultiReader(io.LimitReader(content, content.Size()/2), rest)), nil
}

func (s *memoryStore) Stream(ctx context.Context, u bucketurl.URL, _ int64, write func(io.Writer) error) error {
	s.mu.Lock()
	s.uploads.Add(1)
	faults := s.faults
	s.mu.Unlock()
	if faults.hangs {
		<-ctx.Done()
		return ctx.Err()
	}
	if faults.write != nil {
		return faults.write
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	if faults.truncates {
		content.Truncate(content.Len() / 2)
	}
	s.put(u.Key, content.Bytes())
	return nil
}

func (s *memoryStore) put(key string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[key] = storedObject{content, time.Now().Add(s.faults.skew)}
}

func (s *memoryStore) Delete(_ context.Context, u bucketurl.URL) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.remove == nil {
		delete(s.objects, u.Key)
	}
	return s.faults.remove
}

type fixture struct {
	*testing.T
	store  *memoryStore
	folder Folder
}

// onFakeClock runs a test that starts at midnight on 2000-01-01.
func onFakeClock(t *testing.T, test func(fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{objects: map[string]storedObject{}}
		test(fixture{t, store, Folder{store, bucketurl.URL{Scheme: "s3", Bucket: "b", Key: "meter"}}})
	})
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func equal[T any](f fixture, what string, got, want T) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f fixture) setFaults(faults faults) {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.store.faults = faults
}

func (f fixture) objects() map[string]storedObject {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	return maps.Clone(f.store.objects)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// times returns the time of day of each snapshot in the folder, in their order.
func (f fixture) times() string {
	var times []string
	for _, key := range slices.Sorted(maps.Keys(f.objects())) {
		if s, ok := parseSnapshot(bucket.Object{URL: f.folder.URL.WithKey(key)}); ok && key == "meter/"+s.name() {
			times = append(times, s.Time.Format("15:04"))
		}
	}
	return strings.Join(times, " ")
}

// A meter is a real one, with an uploader that runs every hour.
type meter struct {
	*engine.Meter
	fixture  fixture
	dir      string
	options  Options
	uploader *Uploader
	stop     func()
}

func (f fixture) newMeter() *meter {
	options := Options{Folder: f.folder, Interval: time.Hour, Retention: 3 * time.Hour, Log: slog.New(slog.DiscardHandler)}
	return &meter{fixture: f, dir: f.TempDir(), options: options}
}

// restored returns a new meter with the snapshot at a key, or the latest one under it.
func (f fixture) restored(key string) *meter {
	f.Helper()
	object, err := Folder{f.store, f.folder.URL.WithKey(key)}.Find(f.Context())
	f.must(err)
	m := f.newMeter()
	_, _, err = engine.Restore(m.dir, func() (io.ReadCloser, error) { return f.folder.Open(f.Context(), object) }, engine.RestoreOptions{})
	f.must(err)
	return m
}

func (m *meter) start() *meter {
	f := m.fixture
	f.Helper()
	opened, err := engine.Open(m.dir, engine.Rule{Epoch: m.options.Epoch, Window: window.Window{Duration: 1000 * time.Hour}}, engine.Options{})
	f.must(err)
	uploader, err := NewUploader(opened.BackupSource(), m.options)
	f.must(err)
	ctx, cancel := context.WithCancel(f.Context())
	var running sync.WaitGroup
	running.Go(func() { uploader.Run(ctx) })
	m.Meter, m.uploader, m.stop = opened, uploader, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		f.must(opened.Close())
	})
	f.Cleanup(m.stop)
	synctest.Wait()
	return m
}

func (m *meter) restart() {
	m.stop()
	m.start()
}

func (m *meter) accepts(id int) bool {
	verdicts, err := m.Judge(m.fixture.Context(), []record.Record{{Bytes: fmt.Appendf(nil, `{"id":%d}`, id)}})
	m.fixture.must(err)
	return verdicts[0].Code == ""
}

func (m *meter) status() (s status) {
	m.uploader.report(func(current *status) { s = *current })
	return s
}
