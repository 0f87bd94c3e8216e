//go:build e2e

package e2e

import (
	"slices"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
)

// testRename renames a meter as a GitOps tool does: it creates the new one, and then prunes the old.
func testRename(u user) {
	// No other scenario has this rule, so the retained claims warn only these meters.
	const rule = "match: {type: SpecificFields, fields: [id, renamed], onMissingField: Compare}"
	const adopts = "streaming: {storage: {claimName: state-first-0}}"
	ids := make([]int, 1000)
	for i := range ids {
		ids[i] = i
	}
	accepted := func(meter string, ids ...int) int {
		n := u.decide(u.sender(meter).Send, numbered(ids...)).Accepted
		u.Logf("%s accepted %d of %d", meter, n, len(ids))
		return n
	}

	u.apply(deduplicator("first", "{"+rule+"}"))
	u.await("first", v1alpha1.ReasonServing)
	equal(u, "accepted at first", accepted("first", ids...), len(ids))

	u.apply(deduplicator("second", "{"+rule+"}"))
	u.await("second", v1alpha1.ReasonServing)
	u.kubectl("delete", "dedup/first")
	u.await("second", v1alpha1.ReasonServing, "started empty", "spec.streaming.storage.claimName: state-first-0")
	u.awaitWarning("second", "RetainedClaimNotAdopted")

	u.edit("second", "{"+adopts+"}")
	u.await("second", v1alpha1.ReasonServing, "has left claim state-second-0")
	equal(u, "accepted once the claim is adopted", accepted("second", ids...), 0)
	equal(u, "accepted of a new record", accepted("second", 1000), 1)
	u.replacePod("second", func() { u.kubectl("delete", "statefulset/second", "pvc/state-second-0") })
	if message := readyOf(u.meter("second")).Message; strings.Contains(message, "claim") {
		u.Errorf("a warning stays: %q", message)
	}

	// A revert of the rename.
	u.apply(deduplicator("first", "{"+rule+"}"))
	u.await("first", v1alpha1.ReasonClaimInUse, "second")
	u.kubectl("delete", "dedup/second")
	u.await("first", v1alpha1.ReasonServing)
	equal(u, "accepted after the revert", accepted("first", slices.Concat(ids, []int{1000})...), 0)
}

func testAdoptedClaimIsEmpty(u user) {
	u.apply(`apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: blank, labels: {app.kubernetes.io/managed-by: dedup-operator, dedup.metering.dev/deduplicator: gone}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}`)
	u.apply(deduplicator("heir", "{streaming: {storage: {claimName: blank}}}"))
	u.await("heir", v1alpha1.ReasonStateLost, "claim blank holds no state")
	u.edit("heir", "{stateEpoch: 1}")
	u.await("heir", v1alpha1.ReasonServing)
}
