//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/client"
)

// testPreviousRule changes the key from [id] to [source, id] under traffic, reverts that as Git would, and applies it again.
func testPreviousRule(u user) {
	const meter, receiver = "rekeyed", "rekeyed-billing"
	u.apply(strings.ReplaceAll(u.withShellImage("hack/e2e/testdata/receiver.yaml"), "receiver", receiver))
	manifest := func(rule string) string {
		return deduplicator(meter, fmt.Sprintf("{%s, streaming: {http: {output: {url: %q}}}}", rule, url(receiver, "/cgi-bin/bill")))
	}
	const oldKey = "match: {type: SpecificFields, fields: [id]}"
	const newKey = "stateEpoch: 1, match: {type: SpecificFields, fields: [source, id]}"
	before, after := manifest(oldKey), manifest(newKey+", previousRule: {stateEpoch: 0, "+oldKey+"}")
	u.apply(before)
	u.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "pod/"+receiver)
	u.await(meter, v1alpha1.ReasonServing)

	const source = `"source":"app",`
	tr, sender := &traffic{user: u}, u.sender(meter)
	tr.start(func(_ int, records string) error {
		answer, err := sender.Send(u.Context(), client.Batch{Body: []byte(strings.ReplaceAll(records, "{", "{"+source))})
		tr.accepted.Add(int64(answer.Accepted))
		tr.duplicates.Add(int64(answer.Duplicates))
		return err
	})
	tr.awaitAnswers()

	_, err := u.try(manifest(newKey+", previousRule: {stateEpoch: 0}"), "kubectl", inNamespace("apply", "-f", "-")...)
	contains(u, "the answer to a wrong previousRule", fmt.Sprint(err), "spec.previousRule.match", "copy match")

	for _, edit := range []string{after, before, after} {
		u.replacePod(meter, func() { u.apply(edit) })
		tr.awaitAnswers()
		status := u.await(meter, v1alpha1.ReasonServing, "recognised too, until")
		u.Logf("%d accepted, %d resent; the previous keys expire at %v", tr.accepted.Load(), tr.duplicates.Load(), status.PreviousKeysExpire)
	}
	tr.stop()

	ids := slices.Concat(tr.ids[:]...)
	equal(u, "records that the senders were told are accepted", int(tr.accepted.Load()), len(ids))
	u.callerOf(meter).awaitEmptyOutbox()
	audit := compare(strings.ReplaceAll(u.applied(receiver), source, ""), ids)
	u.Logf("%d distinct records, %d resent: %+v", len(ids), tr.duplicates.Load(), audit)
	equal(u, "the audit", audit, discrepancy{})

	// The control: without the field, the first record passes again.
	u.replacePod(meter, func() { u.apply(manifest(newKey)) })
	u.awaitWarning(meter, "PreviousRuleRemoved")
	equal(u, "accepted after an early removal", u.decide(sender.Lookup, "{"+source+`"id":0}`).Accepted, 1)
	if warnings := u.kubectl("get", "events", "--field-selector", "reason=StateEpochChanged,involvedObject.name="+meter, "-o", "name"); warnings != "" {
		u.Errorf("events say that duplicates passed: %s", warnings)
	}
	u.kubectl("delete", "pod,service", receiver, "--wait=false")
}
