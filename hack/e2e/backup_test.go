//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/hack/internal/s3test"
)

// testBackup loses a meter with all of its objects, as when its namespace is deleted, and recovers it from a bucket.
func testBackup(u user) {
	ip := os.Getenv("E2E_NODE_IP")
	if ip == "" {
		u.Skip("pods can reach a server that the test starts only on hack/node")
	}
	u.applySecret("backups", s3test.Start(u.T, u.env("E2E_WEED"), ip).Env())
	const meter = "backed-up"
	create := func(storage string) {
		u.apply(deduplicator(meter, `{pod: {envFrom: [{secretRef: {name: backups}}], resources: {limits: {memory: 128Mi}}},
  streaming: {storage: {whenDeleted: Delete, `+storage+`}}}`))
	}
	accepted := func(from, to int) int { return u.decide(u.sender(meter).Send, numberedRange(from, to)).Accepted }

	create("")
	u.await(meter, v1alpha1.ReasonServing)
	equal(u, "accepted before the backup", accepted(0, 1000), 1000)
	const backup = `backup: {url: "s3://usage/backed-up"}`
	u.replacePod(meter, func() { create(backup) })
	taken := u.awaitBackup(meter, time.Time{})
	equal(u, "accepted after the backup", accepted(1000, 1100), 100)

	u.kubectl("delete", "dedup", meter, "--cascade=foreground")
	u.kubectl("wait", "--for=delete", "--timeout=2m", "pvc/state-"+meter+"-0")
	create(backup)
	u.await(meter, v1alpha1.ReasonStateLost, "its backup folder holds a snapshot of "+taken.Format(time.RFC3339), "restore.url")

	create(backup + `, restore: {url: "s3://usage/backed-up", holdSenders: true}`)
	status := u.await(meter, v1alpha1.ReasonSendersHeld, taken.Format(time.RFC3339))
	equal(u, "the snapshot's time in the status", status.Restore.SnapshotTime.UTC(), taken)
	contains(u, "the restore's log", u.kubectl("logs", meter+"-0", "-c", "dedup-restore"), "Restored 1000 keys", "taken at "+taken.Format(time.RFC3339))
	equal(u, "the status of a held sender", u.callerOf(meter).submit("", "id\n1\n").Status, http.StatusServiceUnavailable)
	billed := filepath.Join(u.TempDir(), "billed-since.ndjson")
	u.must(os.WriteFile(billed, []byte(numberedRange(1000, 1100)), 0o600))
	_, err := u.plugin("send", meter, "--remember", billed)
	u.must(err)

	// The restore stays in the spec, and must not be repeated.
	create(backup + `, restore: {url: "s3://usage/backed-up"}`)
	u.await(meter, v1alpha1.ReasonServing)
	equal(u, "accepted of 1,100 repeats", accepted(0, 1100), 0)
	equal(u, "accepted of 100 new records", accepted(1100, 1200), 100)
	u.awaitBackup(meter, taken)
}

// awaitBackup returns the status's time of the last backup, once that is after the given one.
func (u user) awaitBackup(meter string, after time.Time) (taken time.Time) {
	u.Helper()
	u.eventually(func() error {
		status := u.meter(meter).Status
		if status.Backup == nil || !status.Backup.LastSuccessTime.After(after) {
			return fmt.Errorf("no backup after %v: %+v", after, status)
		}
		taken = status.Backup.LastSuccessTime.UTC()
		return nil
	})
	return taken
}

// numberedRange returns a JSON line for each ID from the first up to the second, which it leaves out.
func numberedRange(from, to int) string {
	var ids []int
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return numbered(ids...)
}
