//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"metering.dev/dedup/api/v1alpha1"
)

type summary struct{ Records, Accepted, Duplicates, Invalid int64 }

var (
	firstTime = summary{Records: usageRows, Accepted: firstRows, Duplicates: usageRows - firstRows}
	resent    = summary{Records: usageRows, Duplicates: usageRows}
)

func TestCluster(t *testing.T) {
	u := user{t}
	u.connect()
	u.createRestrictedNamespace(operatorNamespace)
	u.createRestrictedNamespace(meterNamespace)
	defer u.explainFailure()

	u.installChart()
	usage := u.usage()
	u.startShell(map[string]string{"usage.csv": usage, "undated.csv": "SubAccountId,ServiceName,ChargePeriodStart\na,b,yesterday\n"})

	t.Run("Helm", func(t *testing.T) {
		for name, scenario := range map[string]func(user){
			"Streaming":      func(u user) { testStreaming(u, usage) },
			"UsersToken":     testUsersToken,
			"NamedTokens":    testNamedTokens,
			"Delivery":       func(u user) { testDelivery(u, usage) },
			"MisspeltClass":  testMisspeltClass,
			"BadRuleIsFixed": testBadRuleIsFixed,
			"Expose":         testExpose,
			"MemoryLimit":    testMemoryLimit,

			"SidecarAsks":     testSidecarAsks,
			"SidecarOverTLS":  testSidecarOverTLS,
			"SidecarReceives": testSidecarReceives,

			"StateLost":  testStateLost,
			"Backup":     testBackup,
			"Suspend":    testSuspend,
			"HeldOutbox": testHeldOutbox,

			"Rename":             testRename,
			"RenameToEmptyClaim": testAdoptedClaimIsEmpty,

			"PreviousRule": testPreviousRule,

			"Batch":           func(u user) { testBatch(u, usage) },
			"Bucket":          func(u user) { testBucket(u, usage) },
			"InvalidRecords":  testInvalidRecords,
			"MissingInput":    testMissingInput,
			"Marker":          testMarker,
			"RunWithBadImage": testRunWithBadImage,
			"EvictedRun":      testEvictedRun,
			"RefusedRun":      testRefusedRun,
			"Schedule":        testSchedule,
			"LateRun":         testLateRun,

			"PodProblems": testPodProblems,
			"HelmWaits":   testHelmWaits,
			"HelmGivesUp": testHelmGivesUp,

			"Plugin": testPlugin,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				scenario(user{t})
			})
		}
	})
	// A small node cannot run a broker and the other scenarios at once.
	t.Run("Kafka", func(t *testing.T) { testKafka(user{t}) })
	// The rest restart or replace the operator, so each runs alone.
	t.Run("Upgrade", func(t *testing.T) { testUpgrade(user{t}) })
	t.Run("DayTwo", func(t *testing.T) { testDayTwo(user{t}) })

	u.uninstallChart()
	u.kubectl("get", "crd", "deduplicators.dedup.metering.dev")
	t.Run("Scoped", func(t *testing.T) { testScoped(user{t}) })
	t.Run("Kustomize", func(t *testing.T) { testKustomize(user{t}) })
}

func deduplicator(name, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", v1alpha1.GroupVersion, v1alpha1.Kind, name, spec)
}

func url(meter, path string) string {
	return "http://" + meter + "." + meterNamespace + ".svc:8080" + path
}
