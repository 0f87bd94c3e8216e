package controllers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// updateService moves the Service towards the spec, one [resources.Exposure] at a time. It must
// succeed before the StatefulSet is applied, or the pods could lose the port that the Service leads to.
func (m *meter) updateService(ctx context.Context, w workload) error {
	m.service = w.service
	have := resources.ExposureOf(w.service)
	if resources.ServiceSettings(m.d) == nil {
		return m.withdrawService(ctx, have)
	}
	switch {
	case have == resources.Exposed, w.service == nil && w.set == nil && len(w.pods) == 0:
		return m.applyService(ctx, resources.Exposed)
	case have == resources.MainPort && !m.allHaveAPIPort(w):
		return m.applyService(ctx, resources.MainPort)
	}
	// Waiting for the last pod to be ready gives the endpoints time to leave the main port.
	if err := m.applyService(ctx, resources.APIPort); err != nil || w.set == nil || !isRolledOut(w.set) {
		return err
	}
	return m.applyService(ctx, resources.Exposed)
}

// allHaveAPIPort also requires every replica's pod to exist, because a missing one can come back
// with the old template during a rollout.
func (m *meter) allHaveAPIPort(w workload) bool {
	if w.set == nil || !resources.HasAPIPort(&w.set.Spec.Template) {
		return false
	}
	for ordinal := range w.claims {
		if w.pods[resources.PodName(m.d, ordinal)] == nil {
			return false
		}
	}
	return !slices.ContainsFunc(w.pods.names(), func(name string) bool { return !resources.HasAPIPort(w.pods[name]) })
}

// withdrawService returns the Service to the main port, once nothing leads to it from outside.
func (m *meter) withdrawService(ctx context.Context, have resources.Exposure) error {
	if have == resources.MainPort {
		return m.applyService(ctx, resources.MainPort)
	}
	if err := m.applyService(ctx, resources.APIPort); err != nil {
		return err
	}
	if kind := m.service.Spec.Type; kind != corev1.ServiceTypeClusterIP {
		return stalled(v1alpha1.ReasonServiceExposed,
			"someone else has given Service %s the type %s, so removing spec.streaming.service would expose /metrics: set its type to ClusterIP, or put the field back",
			m.service.Name, kind).err()
	}
	if i := slices.IndexFunc(m.service.Finalizers, isOfLoadBalancer); i >= 0 {
		return reconciling(v1alpha1.ReasonAwaitingDeletion,
			"waiting for the load balancer of Service %s to be deleted, which ends with the removal of the finalizer %s", m.service.Name, m.service.Finalizers[i]).err()
	}
	return m.applyService(ctx, resources.MainPort)
}

// isOfLoadBalancer recognises the finalizers that cloud controllers keep on a Service until its load
// balancer is gone. Until then, one that sends straight to the pods may follow the Service's target port.
func isOfLoadBalancer(finalizer string) bool {
	return finalizer == "service.kubernetes.io/load-balancer-cleanup" || finalizer == "service.k8s.aws/resources" ||
		strings.HasPrefix(finalizer, "gke.networking.io/l4-")
}

func (m *meter) applyService(ctx context.Context, exposure resources.Exposure) error {
	want, err := resources.Service(m.d, exposure)
	if err != nil {
		return err
	}
	applied, err := apply(ctx, m, m.service, want, corev1ac.ExtractService)
	m.service = cmp.Or(applied, m.service)
	return err
}

// withServiceAddress tells a ready meter's users where it is reached from outside.
func (m *meter) withServiceAddress(s state) state {
	if s.condition != v1alpha1.ConditionReady || m.service == nil || resources.ServiceSettings(m.d) == nil {
		return s
	}
	balancers := m.service.Status.LoadBalancer.Ingress
	switch {
	case resources.ExposureOf(m.service) != resources.Exposed:
		return s.withWarning(warning{"ServicePending", "spec.streaming.service is not in effect until every pod has been updated, so the Service may still serve /metrics"})
	case m.service.Spec.Type != corev1.ServiceTypeLoadBalancer:
	case len(balancers) == 0:
		s.message += "; the load balancer has no address yet"
	default:
		s.message += "; the load balancer's address is " + cmp.Or(balancers[0].Hostname, balancers[0].IP)
	}
	return s
}
