//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"metering.dev/dedup/api/v1alpha1"
)

// busy is the meter that takes the traffic.
const busy = "busy"

// testDayTwo performs routine maintenance on a meter while senders post to it.
func testDayTwo(u user) {
	u.apply(u.withShellImage("hack/e2e/testdata/receiver.yaml"))
	u.apply(deduplicator(busy, fmt.Sprintf("{streaming: {http: {output: {url: %q}}}}", url("receiver", "/cgi-bin/bill"))))
	u.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "pod/receiver")
	u.await(busy, v1alpha1.ReasonServing)

	tr := u.startTraffic(busy)
	tr.awaitAnswers()
	for _, step := range []struct {
		name string
		do   func(user)
	}{
		{"a bad image and its fix", breakImage},
		{"a deleted StatefulSet", deleteStatefulSet},
		{"an operator restart", restartOperator},
		{"an upgrade of the operator alone", upgradeOperator},
		{"an upgrade of the engine", upgradeEngine},
		{"kubectl rollout restart", restartRollout},
		{"a change of duration", changeDuration},
	} {
		start, retries := time.Now(), tr.retries.Load()
		step.do(u)
		tr.awaitAnswers()
		u.Logf("%s: %v, %d retries", step.name, time.Since(start).Round(time.Second), tr.retries.Load()-retries)
	}
	tr.stop()

	ids := slices.Concat(tr.ids[:]...)
	u.Logf("%d distinct records, %d resent, %d retries", len(ids), tr.duplicates.Load(), tr.retries.Load())
	if tr.duplicates.Load() == 0 || tr.retries.Load() == 0 {
		u.Error("traffic with no resent record or no retry proves nothing")
	}
	equal(u, "records that the senders were told are accepted", int(tr.accepted.Load()), len(ids))
	equal(u, "the audit", u.audit(busy, "receiver", ids), discrepancy{})
	checkAuditCanFail(u, ids)
}

func breakImage(u user) {
	checkUndisturbed(u, func() {
		u.edit(busy, "{pod: "+badImage+"}")
		u.await(busy, v1alpha1.ReasonAwaitingEngine, absentImage, "cannot be pulled")
		u.edit(busy, "{pod: {image: "+u.env("E2E_SHELL_IMAGE")+"}}")
		u.await(busy, v1alpha1.ReasonAwaitingEngine, u.env("E2E_SHELL_IMAGE"), "has not passed")
		u.edit(busy, "{pod: null}")
	})
}

func deleteStatefulSet(u user) {
	u.replacePod(busy, func() { u.kubectl("delete", "statefulset", busy) })
}

func restartOperator(u user) {
	checkUndisturbed(u, func() {
		u.run("", "kubectl", "delete", "pods", "-n", operatorNamespace, "-l", "app.kubernetes.io/name=dedup-operator")
	})
}

func upgradeOperator(u user) {
	checkUndisturbed(u, func() {
		u.installChart("image.tag="+u.tag("E2E_NEXT_IMAGE"), "engine.image.tag="+u.tag("E2E_IMAGE"))
		u.eventually(func() error {
			images := u.run("", "kubectl", "get", "pods", "-n", operatorNamespace, "-o", "jsonpath={.items[*].spec.containers[0].image}")
			if images != u.env("E2E_NEXT_IMAGE") {
				return fmt.Errorf("the operator's pods run %s", images)
			}
			return nil
		})
	})
}

func upgradeEngine(u user) {
	u.replacePod(busy, func() { u.installChart("image.tag=" + u.tag("E2E_NEXT_IMAGE")) })
	equal(u, "the engine's image", u.pod(busy).Spec.Containers[0].Image, u.env("E2E_NEXT_IMAGE"))
}

func restartRollout(u user) {
	u.replacePod(busy, func() { u.kubectl("rollout", "restart", "statefulset/"+busy) })
	awaitReconcile(u)
	contains(u, "the template's annotations",
		u.kubectl("get", "statefulset", busy, "-o", "jsonpath={.spec.template.metadata.annotations}"), "kubectl.kubernetes.io/restartedAt")
}

func changeDuration(u user) {
	u.replacePod(busy, func() { u.edit(busy, "{rolling: {duration: 45d}}") })
	var days []int
	// The first ID came before the change, and the other is new.
	for _, r := range u.decide(u.sender(busy).Lookup, numbered(0, -1, -1)).Rejected {
		days = append(days, int(r.Expires.Sub(r.FirstSeen).Round(time.Hour).Hours()/24))
	}
	equal(u, "the days for which an old and a new key are kept", days, []int{30, 45})
}

// checkUndisturbed checks that an action does not restart the meter's pod.
func checkUndisturbed(u user, action func()) {
	running := func() string {
		return u.kubectl("get", "statefulset/"+busy, "pod/"+busy+"-0", "-o", "jsonpath={.items[0].metadata.generation} {.items[1].status.containerStatuses[0].containerID}")
	}
	before := running()
	action()
	awaitReconcile(u)
	equal(u, "the StatefulSet's generation and its container", running(), before)
}

// awaitReconcile spells out a default, or stops doing so, and waits for the operator to see it.
func awaitReconcile(u user) {
	storage := "null"
	if u.meter(busy).Spec.Streaming.Storage == nil {
		storage = "{whenDeleted: Retain}"
	}
	u.edit(busy, "{streaming: {storage: "+storage+"}}")
	u.await(busy, v1alpha1.ReasonServing)
}

// checkAuditCanFail uses the admin routes to make the meter deliver three records twice
// and lose two.
func checkAuditCanFail(u user, ids []int) {
	sender, admin := u.sender(busy), u.sender(busy)
	admin.Token = u.secret(busy+"-token", "adminToken")
	doubled, lost := ids[:3], []int{-1, -2}
	u.decide(admin.Forget, numbered(doubled...))
	u.decide(admin.Remember, numbered(lost...))
	u.decide(sender.Send, numbered(slices.Concat(doubled, lost)...))
	equal(u, "the audit of a meter that was misled", u.audit(busy, "receiver", slices.Concat(ids, lost)), discrepancy{Lost: len(lost), Doubled: len(doubled)})
}

func (u user) tag(imageVariable string) string {
	u.Helper()
	_, tag, _ := strings.Cut(u.env(imageVariable), ":")
	return tag
}
