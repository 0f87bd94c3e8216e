package backup

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var errDown = errors.New("the store is down")

func TestSnapshotsFollowTheIntervalAndTheRetention(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		const other = "0000000001-19990101T000000Z-epoch0-aaaaaaaaaaaa-bbbbbbbb.db"
		bystanders := []string{"meter/by-hand.db", "meter/deeper/" + other, "meter-2/" + other}
		for _, key := range bystanders {
			f.store.put(key, []byte("x"))
		}
		m := f.newMeter().start()
		equal(f, "at the start", f.times(), "00:00")
		m.accepts(1)
		pass(5 * time.Hour)
		m.accepts(2)
		equal(f, "after five hours", f.times(), "02:00 03:00 04:00 05:00")
		equal(f, "the last success", m.status().lastSuccess, time.Now())
		for _, key := range bystanders {
			equal(f, key, string(f.objects()[key].content), "x")
		}

		taken := time.Now()
		m.stop()
		pass(time.Minute)
		m = f.restored("meter").start()
		stats, err := m.Stats()
		f.must(err)
		equal(f, "the restore's times", []time.Time{stats.Restore.SnapshotTime, stats.Restore.Time}, []time.Time{taken, time.Now()})
		equal(f, "accepted from before and after the snapshot", []bool{m.accepts(1), m.accepts(2)}, []bool{false, true})
	})
}

func TestRestartsNeitherFloodNorStarveTheSchedule(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		m := f.newMeter().start()
		for range 20 {
			pass(7 * time.Minute)
			m.restart()
		}
		equal(f, "snapshots", f.times(), "00:00 01:00 02:00")

		f.setFaults(faults{list: errDown})
		m.restart()
		equal(f, "the last success, with the store down", m.status().lastSuccess.Format("15:04"), "02:00")

		f.setFaults(faults{})
		m.stop()
		pass(100 * time.Hour)
		m.start()
		equal(f, "after a long pause", f.times(), "06:20")
	})
}

func TestACrashDuringAnUploadDelaysTheNext(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		f.setFaults(faults{hangs: true})
		m := f.newMeter().start()
		// A copy of the directory is what a crash would leave.
		crashed := f.TempDir()
		f.must(os.CopyFS(crashed, os.DirFS(m.dir)))
		m.stop()
		m.dir = crashed
		pass(time.Minute)
		f.setFaults(faults{})
		for range 3 {
			m.start()
			pass(time.Minute)
			m.stop()
		}
		equal(f, "uploads", f.store.uploads.Load(), 1)
		m.start()
		pass(time.Minute)
		equal(f, "snapshots", f.times(), "00:05")
	})
}

func TestFailuresAreRetriedAndDeleteNothing(t *testing.T) {
	for name, fault := range map[string]faults{"List": {list: errDown}, "Write": {write: errDown}, "Hang": {hangs: true}, "Truncate": {truncates: true}} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(f fixture) {
				m := f.newMeter().start()
				f.setFaults(fault)
				pass(6 * time.Hour)
				s := m.status()
				equal(f, "snapshots", f.times(), "00:00")
				equal(f, "the status", string(s.failure)+" since "+s.lastSuccess.Format("15:04"), "error since 00:00")
				if s.failures < 20 || s.failures > 70 {
					t.Errorf("%d failures in five hours", s.failures)
				}
				equal(f, "the meter works", m.accepts(1), true)

				f.setFaults(faults{})
				pass(20 * time.Minute)
				equal(f, "the failure afterwards", m.status().failure, "")
				equal(f, "the key was backed up", f.restored("meter").start().accepts(1), false)
			})
		})
	}
}

func TestARefusedDeletionIsNoFailedBackup(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		f.setFaults(faults{remove: errDown})
		m := f.newMeter().start()
		pass(4 * time.Hour)
		equal(f, "snapshots", f.times(), "00:00 01:00 02:00 03:00 04:00")
		equal(f, "failing, and cannot delete", []bool{m.status().failure != "", m.status().cannotDelete}, []bool{false, true})
		f.setFaults(faults{})
		pass(time.Hour)
		equal(f, "snapshots", f.times(), "02:00 03:00 04:00 05:00")
		equal(f, "cannot delete", m.status().cannotDelete, false)
	})
}

func TestAJumpOfEitherClockDeletesNothing(t *testing.T) {
	const jump = 240 * time.Hour
	onFakeClock(t, func(f fixture) {
		m := f.newMeter().start()
		pass(time.Hour)
		f.setFaults(faults{skew: jump})
		pass(time.Hour)
		equal(f, "after the store's jump", f.times(), "00:00 01:00 02:00")

		m.stop()
		pass(jump + time.Hour)
		f.setFaults(faults{skew: -jump})
		m.start()
		equal(f, "after the meter's jump", f.times(), "00:00 01:00 02:00 03:00")
	})
}

func TestASnapshotDatedInTheFutureIsNotTheLatestForEver(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		m := f.newMeter().start()
		m.stop()
		for key, o := range f.objects() {
			delete(f.store.objects, key)
			f.store.objects[strings.Replace(key, "20000101T00", "20300101T23", 1)] = o
		}
		pass(time.Minute)
		m.start().accepts(1)
		equal(f, "snapshots", f.times(), "23:00 00:01")
		pass(3 * time.Hour)
		equal(f, "snapshots", f.times(), "00:01 01:01 02:01 03:01")
	})
}

func TestOnlyTheFoldersOwnStateUploadsToIt(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		first := f.newMeter().start()
		pass(time.Hour)
		first.stop()

		empty := f.newMeter()
		empty.options.Epoch = 1
		equal(f, "a state that started empty", empty.start().status().failure, reasonForeign)
		empty.stop()
		empty.options.Folder.URL.Key = "elsewhere"
		equal(f, "that state in a folder of its own", empty.start().status().lastSuccess, time.Now())

		foreign := f.restored("elsewhere").start()
		pass(10 * time.Hour)
		equal(f, "another meter's state", foreign.status().failure, reasonForeign)
		equal(f, "snapshots", f.times(), "00:00 01:00")
	})
}

func TestARestoredStateTakesTheFolderOver(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		original := f.newMeter().start()
		oldest := slices.Collect(maps.Keys(f.objects()))[0]
		pass(90 * time.Minute)
		copied := f.restored(oldest).start()
		pass(time.Hour)
		equal(f, "snapshots", f.times(), "00:00 01:00 01:30 02:30")
		equal(f, "failures", []reason{original.status().failure, copied.status().failure}, []reason{reasonForeign, ""})
		original.restart()
		equal(f, "the original after a restart", original.status().failure, reasonForeign)

		copied.stop()
		equal(f, "a second restore of the same snapshot", f.restored(oldest).start().status().failure, "")
	})
}

func TestANewEpochOrFolderIsBackedUpAtOnce(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		m := f.newMeter().start()
		pass(time.Minute)
		m.options.Epoch = 1
		m.restart()
		latest, err := f.folder.Latest(f.Context())
		f.must(err)
		equal(f, "the latest snapshot's epoch", latest.Epoch, 1)

		m.options.Folder.URL.Key = "new"
		f.setFaults(faults{write: errDown})
		m.restart()
		equal(f, "the old folder's success counts", !m.status().lastSuccess.IsZero(), false)
		equal(f, "uploads", f.store.uploads.Load(), 3)
	})
}

func TestFindNeedsASnapshot(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		f.store.put("meter", nil)
		f.store.put("meter/by-hand.db", []byte("x"))
		if _, err := f.folder.Find(f.Context()); err == nil || !strings.Contains(err.Error(), "s3://b/meter is neither") {
			t.Errorf("a folder with no backup: %v", err)
		}
		object, err := Folder{f.store, f.folder.URL.WithKey("meter/by-hand.db")}.Find(f.Context())
		f.must(err)
		equal(f, "a snapshot by its name", object.Key, "meter/by-hand.db")
	})
}

func TestAStalledDownloadFails(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		f.newMeter().start().stop()
		object, err := f.folder.Find(f.Context())
		f.must(err)
		f.setFaults(faults{hangs: true})
		content, err := f.folder.Open(f.Context(), object)
		f.must(err)
		defer content.Close()
		pass(time.Hour)
		start := time.Now()
		if n, err := io.Copy(io.Discard, content); !errors.Is(err, errStalled) || n != object.Size/2 || time.Since(start) != stallTimeout {
			t.Errorf("got %d of %d bytes, and after %v: %v", n, object.Size, time.Since(start), err)
		}
	})
}

func TestAChangeOfURLTakesNoFolderOver(t *testing.T) {
	onFakeClock(t, func(f fixture) {
		original := f.newMeter().start()
		pass(time.Minute)
		copied := f.restored("meter").start()
		copied.accepts(1)
		pass(time.Hour)
		// The original follows the advice, and that edit is then reverted.
		for _, folder := range []string{"elsewhere", "meter"} {
			original.options.Folder.URL.Key = folder
			original.restart()
		}
		equal(f, "the original's failure", original.status().failure, reasonForeign)
		copied.stop()
		equal(f, "the latest snapshot lacks the copy's key", f.restored("meter").start().accepts(1), false)
	})
}
