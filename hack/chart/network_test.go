//go:build integration

package chart

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// checkNetworkPolicies reads the policies as a network plugin would, against the labels
// that the operator really gives a meter's pod.
func checkNetworkPolicies(t *testing.T, all objects, meterPod corev1.PodTemplateSpec) {
	t.Helper()
	operator := operatorPod(t, all).ObjectMeta
	operator.Namespace = releaseNamespace
	pods := map[string]metav1.ObjectMeta{
		"operator": operator, "meter": meterPod.ObjectMeta,
		"sender": {Namespace: "billing"}, "prometheus": {Namespace: "monitoring"}, "gateway": {Namespace: "gateway"},
		"stranger": {Namespace: "other"}, "neighbour": {Namespace: releaseNamespace},
		"impostor": {Namespace: "other", Labels: operator.Labels}, "foreign meter": {Namespace: "other", Labels: meterPod.Labels},
	}
	closed := render(t, "--values", writeFile(t, "values.yaml",
		"{watchNamespaces: [billing], networkPolicy: {operator: {enabled: true}, meters: {enabled: true, senders: []}}}"))

	for _, c := range []struct {
		from, to string
		port     int32
		// Under the given policies, and under those with no peers.
		want, wantClosed bool
	}{
		{"operator", "meter", 8080, true, true},
		{"meter", "meter", 8080, true, true},
		{"sender", "meter", 8080, true, false},
		{"sender", "meter", 18080, true, false},
		{"gateway", "meter", 18080, true, false},
		{"gateway", "meter", 8080, false, false},
		{"stranger", "meter", 18080, false, false},
		{"meter", "meter", 9000, false, false},
		{"foreign meter", "meter", 8080, false, false},
		{"prometheus", "meter", 8080, true, false},
		{"prometheus", "operator", 8080, true, false},
		{"meter", "stranger", 3000, true, true},
		{"stranger", "sender", 8080, true, true},
		{"operator", "stranger", 6443, true, true},
		{"operator", "sender", 8080, false, false},
		{"sender", "meter", 9000, false, false},
		{"stranger", "meter", 8080, false, false},
		{"neighbour", "meter", 8080, false, false},
		{"impostor", "meter", 8080, false, false},
		{"neighbour", "operator", 8080, false, false},
	} {
		got, gotClosed := reaches(t, all, pods[c.from], pods[c.to], c.port), reaches(t, closed, pods[c.from], pods[c.to], c.port)
		if got != c.want || gotClosed != c.wantClosed {
			t.Errorf("%s reaches %s:%d: %t, and with no peers %t", c.from, c.to, c.port, got, gotClosed)
		}
	}
}

// reaches relies on no pod having two policies.
func reaches(t *testing.T, all objects, from, to metav1.ObjectMeta, port int32) bool {
	t.Helper()
	for _, o := range all.ofKind("NetworkPolicy") {
		policy := as[networkingv1.NetworkPolicy](t, o)
		isolates := func(pod metav1.ObjectMeta, direction networkingv1.PolicyType) bool {
			return pod.Namespace == policy.Namespace && selects(t, &policy.Spec.PodSelector, pod.Labels) && slices.Contains(policy.Spec.PolicyTypes, direction)
		}
		admits := func(pod metav1.ObjectMeta, peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) bool {
			return emptyOrHas(ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntVal == port }) &&
				emptyOrHas(peers, func(p networkingv1.NetworkPolicyPeer) bool { return isPeer(t, policy.Namespace, p, pod) })
		}
		if isolates(from, networkingv1.PolicyTypeEgress) &&
			!slices.ContainsFunc(policy.Spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return admits(to, r.To, r.Ports) }) {
			return false
		}
		if isolates(to, networkingv1.PolicyTypeIngress) &&
			!slices.ContainsFunc(policy.Spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool { return admits(from, r.From, r.Ports) }) {
			return false
		}
	}
	return true
}

func isPeer(t *testing.T, home string, peer networkingv1.NetworkPolicyPeer, pod metav1.ObjectMeta) bool {
	t.Helper()
	inNamespace := pod.Namespace == home
	if peer.NamespaceSelector != nil {
		inNamespace = selects(t, peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: pod.Namespace})
	}
	return inNamespace && (peer.PodSelector == nil || selects(t, peer.PodSelector, pod.Labels))
}

func emptyOrHas[T any](list []T, match func(T) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, match)
}

func selects(t *testing.T, selector *metav1.LabelSelector, set labels.Set) bool {
	t.Helper()
	s, err := metav1.LabelSelectorAsSelector(selector)
	must(t, err)
	return s.Matches(set)
}
