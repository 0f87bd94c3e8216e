//go:build integration

package chart

import (
	"testing"

	policyv1 "k8s.io/api/policy/v1"
)

func TestSeveralOperatorReplicasAreSpreadAndHaveABudget(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		values             string
		budget, keepsApart bool
	}{
		{"{}", false, false},
		{"{replicas: 2}", true, true},
		{"{replicas: 2, podDisruptionBudget: null}", true, true},
		{"{replicas: 2, podDisruptionBudget: {enabled: false}}", false, true},
		{"{replicas: 2, affinity: {nodeAffinity: {}}}", true, false},
		{"{replicas: 2, topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]}", true, false},
	} {
		all := render(t, "--values", writeFile(t, "values.yaml", c.values))
		pod, budgets := operatorPod(t, all), all.ofKind("PodDisruptionBudget")
		budget := len(budgets) == 1 && selects(t, as[policyv1.PodDisruptionBudget](t, budgets[0]).Spec.Selector, pod.Labels)
		affinity := pod.Spec.Affinity
		keepsApart := affinity != nil && affinity.PodAntiAffinity != nil &&
			selects(t, affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.LabelSelector, pod.Labels)
		if budget != c.budget || keepsApart != c.keepsApart {
			t.Errorf("%s: a budget covers the pods: %t; they prefer different nodes: %t", c.values, budget, keepsApart)
		}
	}
}
