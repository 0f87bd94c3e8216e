//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"metering.dev/dedup/api/v1alpha1"
)

var upgraded = []string{"fleet-a", "fleet-b", "fleet-c"}

// testUpgrade upgrades the engine three times: to a mistyped tag, to an image on which the first
// meter does not come back, and once that is fixed, to the end.
func testUpgrade(u user) {
	const scheduled, pinned = "fleet-nightly", "fleet-pinned"
	defer u.installChart()
	// A meter that has failed would halt the upgrades of later tests.
	defer u.kubectl(append([]string{"delete", "dedup", "--ignore-not-found"}, upgraded...)...)
	defer u.explainFailure()
	old, next := u.env("E2E_IMAGE"), u.env("E2E_NEXT_IMAGE")
	u.applySecret("fleet", map[string]string{"TEAM": "billing"})
	for _, name := range upgraded {
		u.apply(deduplicator(name, "{pod: {envFrom: [{secretRef: {name: fleet}}]}}"))
	}
	// This operator is not in the pinned image, so the ledger needs a preflight.
	u.apply(deduplicator(pinned, "{ledger: {}, pod: {image: "+next+"}}"))
	u.apply(batch(scheduled, `input: [usage.csv], output: "fleet-{date}.csv", schedule: "0 0 29 2 *"`))
	pods := map[string]types.UID{}
	for _, name := range append(slices.Clone(upgraded), pinned) {
		u.await(name, v1alpha1.ReasonServing)
		pods[name] = u.pod(name).UID
	}
	restarted := func() (names []string) {
		for name, uid := range pods {
			if u.pod(name).UID != uid {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return names
	}
	sending := map[string]*traffic{}
	for _, name := range upgraded {
		sending[name] = u.startTraffic(name)
	}

	u.installChart("engine.image.tag=mistyped")
	u.awaitUpgrades("PreflightFailed PreflightFailed PreflightFailed")
	for _, name := range upgraded {
		u.await(name, v1alpha1.ReasonServing, "mistyped", "cannot be pulled")
		sending[name].awaitAnswers()
		equal(u, name+"'s retries", sending[name].retries.Load(), 0)
	}
	u.await(scheduled, v1alpha1.ReasonScheduled, "cannot be pulled")
	equal(u, "the schedule's image", u.cronImage(scheduled), old)
	equal(u, "the meters that restarted", restarted(), nil)
	equal(u, "the preflights of four meters", strings.Count(u.kubectl("get", "jobs", "-o", "wide"), ":mistyped,"), 1)

	// The preflight does not read this Secret, but no meter can start without it.
	u.kubectl("delete", "secret", "fleet")
	u.installChart("image.tag=" + u.tag("E2E_NEXT_IMAGE"))
	u.awaitUpgrades("Failed Halted Halted")
	u.Log(u.kubectl("get", "dedup", "-o", "wide"))
	first := restarted()
	if len(first) != 1 {
		u.Fatalf("the meters that restarted are %v, want one", first)
	}
	for _, name := range slices.DeleteFunc(slices.Clone(upgraded), func(name string) bool { return name == first[0] }) {
		u.await(name, v1alpha1.ReasonServing, first[0]+" has not come back")
		u.awaitWarning(name, "UpgradeHalted")
		sending[name].awaitAnswers()
		equal(u, name+"'s retries", sending[name].retries.Load(), 0)
	}

	u.applySecret("fleet", map[string]string{"TEAM": "billing"})
	u.awaitUpgrades("")
	equal(u, "the meters that restarted", restarted(), upgraded)
	equal(u, "the schedule's image", u.cronImage(scheduled), next)
	for _, name := range upgraded {
		equal(u, name+"'s image", u.pod(name).Spec.Containers[0].Image, next)
		tr := sending[name]
		tr.awaitAnswers()
		tr.stop()
		sent := len(slices.Concat(tr.ids[:]...))
		u.Logf("%s: %d distinct records, %d resent, %d retries", name, sent, tr.duplicates.Load(), tr.retries.Load())
		equal(u, name+"'s accepted records", int(tr.accepted.Load()), sent)
	}
}

// awaitUpgrades waits for the meters' upgrade phases, in alphabetical order.
func (u user) awaitUpgrades(want string) {
	u.Helper()
	u.eventually(func() error {
		var phases, engines []string
		for _, name := range upgraded {
			engine := cmp.Or(u.meter(name).Status.Engine, &v1alpha1.EngineStatus{})
			phases, engines = append(phases, string(engine.Upgrade)), append(engines, fmt.Sprintf("%+v", *engine))
		}
		slices.Sort(phases)
		if strings.TrimSpace(strings.Join(phases, " ")) != want {
			return fmt.Errorf("want the phases %q, have %v", want, engines)
		}
		return nil
	})
}

func (u user) cronImage(name string) string {
	u.Helper()
	return u.kubectl("get", "cronjob", name, "-o", "jsonpath={.spec.jobTemplate.spec.template.spec.containers[0].image}")
}
