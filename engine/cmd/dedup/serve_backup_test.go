package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/backup"
	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/window"
)

func TestASnapshotsTimeIsShown(t *testing.T) {
	enter(t)
	before := time.Now().Truncate(time.Second)
	accept(t, "old", 1)
	report, err := engine.Inspect("old.db")
	must(t, err)
	if report.SnapshotTime.Before(before) || report.SnapshotTime.After(time.Now()) {
		t.Errorf("a snapshot from after %v has the time %v", before, report.SnapshotTime)
	}
	taken := report.SnapshotTime.Format(time.RFC3339)
	expect(t, "inspect old.db", 0, `"snapshotTime": "`+taken)
	expect(t, "restore --state new old.db", 0, "The snapshot was taken at "+taken)
	expect(t, "inspect new", 0, `    "snapshotTime": "`+taken)

	// The restored file goes on changing, so the snapshot's time is not its own.
	expect(t, "inspect new/state.db", 0, noSnapshotTime)
	expect(t, "restore --state newer new/state.db", 0, noSnapshotTime)
}

func TestHeldSendersWaitWhileTheAdminLoadsKeys(t *testing.T) {
	enter(t)
	write(t, "held.yaml", meterFile("{streaming: {storage: {restore: {claimName: c, path: old.db, holdSenders: true}}}}"))
	p := startServe(t, "-f held.yaml --state state")
	for _, route := range []string{"records", "lookup"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.url+"/v1/"+route, strings.NewReader(`{"id":2}`))
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
			t.Errorf("%s: got %s with %v", route, response.Status, response.Header)
		}
	}
	_, err := client.Client{URL: p.url}.Remember(t.Context(), client.Batch{Body: []byte(`{"id":1}`)})
	must(t, err)
	must(t, p.Process.Signal(syscall.SIGTERM))
	must(t, p.Wait())

	startServe(t, "--state state").wantAccepted(t, `[{"id":1},{"id":2}]`, 1)
}

// oneSnapshot is a store whose folder holds a snapshot of stateEpoch 1.
type oneSnapshot struct{ backup.Store }

func (oneSnapshot) Walk(_ context.Context, pattern bucketurl.URL, visit func(bucket.Object)) error {
	visit(bucket.Object{URL: pattern.WithKey("0000000001-20260518T090000Z-epoch1-5f0c2a91d7e4-b83a61c0.db")})
	return nil
}

func TestOnlyANewEpochStartsEmptyBesideSnapshots(t *testing.T) {
	for _, tc := range []struct {
		epoch               int
		hasPrevious, isLost bool
	}{{0, false, true}, {1, false, true}, {2, false, false}, {2, true, true}, {3, true, true}} {
		rule := engine.Rule{Epoch: tc.epoch, Window: window.Window{Duration: time.Hour}}
		if tc.hasPrevious {
			rule.Previous = &engine.Rule{Epoch: tc.epoch - 1, Window: rule.Window}
		}
		meter, err := openMeter(t.Context(), t.TempDir(), rule, engine.Options{}, &backup.Options{Folder: backup.Folder{Store: oneSnapshot{}}})
		if err == nil {
			err = meter.Close()
		}
		if errors.Is(err, engine.ErrStateLost) != tc.isLost || !tc.isLost && err != nil {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
