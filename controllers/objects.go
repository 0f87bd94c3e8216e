package controllers

import (
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// object is a pointer to an API type such as corev1.Secret.
type object[T any] interface {
	*T
	client.Object
}

// read returns the object of that name, whoever made it, or nil if there is none.
func read[T any, P object[T]](ctx context.Context, m *meter, name string) (P, error) {
	found := P(new(T))
	err := m.operator.client.Get(ctx, m.key(name), found)
	if apierrors.IsNotFound(err) {
		// The cache may lag, and holds only the operator's own objects.
		err = m.operator.live.Get(ctx, m.key(name), found)
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", reflect.TypeFor[T]().Name(), name, err)
	default:
		return found, nil
	}
}

// find returns the meter's own object of that name, or nil if there is none. It returns a
// [blockedError] if the object belongs to something else or is being deleted.
func find[T any, P object[T]](ctx context.Context, m *meter, name string) (P, error) {
	found, err := read[T, P](ctx, m, name)
	if found == nil {
		return nil, err
	}
	if err := m.checkUsable(reflect.TypeFor[T]().Name(), found); err != nil {
		return nil, err
	}
	return found, nil
}

func (m *meter) checkUsable(kind string, o client.Object) error {
	switch {
	case m.isForeign(o) && kind == "PersistentVolumeClaim" && metav1.GetControllerOf(o) == nil:
		return stalled(v1alpha1.ReasonNameTaken,
			"%s %s exists and does not belong to this Deduplicator: if it holds this meter's state, label it %s=%s %s=%s; if not, %s",
			kind, o.GetName(), resources.LabelManagedBy, resources.Manager, resources.LabelMeter, m.d.Name, m.renameAdvice()).polled().err()
	case m.isForeign(o):
		return stalled(v1alpha1.ReasonNameTaken,
			"%s %s exists and does not belong to this Deduplicator: delete it, or %s", kind, o.GetName(), m.renameAdvice()).polled().err()
	case m.isBeingDeleted(o):
		return reconciling(v1alpha1.ReasonAwaitingDeletion, "%s %s is being deleted", kind, o.GetName()).err()
	default:
		return nil
	}
}

// renameAdvice tells a Kafka meter to keep its consumer group, because a new group would
// read and bill the input again.
func (m *meter) renameAdvice() string {
	const advice = "give the Deduplicator another name"
	if resources.Kafka(m.d) == nil {
		return advice
	}
	return advice + ", and set spec.streaming.kafka.consumerGroup: " + manifest.ConsumerGroup(m.d)
}

// isForeign reports whether o was made for anything but a Deduplicator of this
// name. Labels decide, because an object that was retained has no owner.
func (m *meter) isForeign(o client.Object) bool {
	if metav1.IsControlledBy(o, m.d) {
		return false
	}
	if owner := metav1.GetControllerOf(o); owner != nil && (owner.Kind != v1alpha1.Kind || owner.Name != m.d.Name) {
		return true
	}
	return !m.isLabelled(o)
}

func (m *meter) isLabelled(o client.Object) bool {
	labels := o.GetLabels()
	return labels[resources.LabelManagedBy] == resources.Manager && labels[resources.LabelMeter] == m.d.Name
}

// isBeingDeleted reports whether o is being deleted, or will be garbage-collected because
// its owner was an earlier Deduplicator of this name.
func (m *meter) isBeingDeleted(o client.Object) bool {
	owner := metav1.GetControllerOf(o)
	return o.GetDeletionTimestamp() != nil || owner != nil && owner.UID != m.d.UID
}

func (m *meter) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: m.d.Namespace, Name: name}
}

// create makes an object whose content must never be overwritten.
func create[T any, P object[T]](ctx context.Context, m *meter, want runtime.ApplyConfiguration, opts ...client.CreateOption) (P, error) {
	kind := reflect.TypeFor[T]().Name()
	created, err := resources.Convert[T](want)
	if err != nil {
		return nil, err
	}
	switch err := m.operator.client.Create(ctx, P(created), opts...); {
	case apierrors.IsInvalid(err):
		return nil, refusedObject(kind, err)
	case err != nil:
		return nil, fmt.Errorf("creating %s %s: %w", kind, P(created).GetName(), err)
	}
	return created, nil
}

// applicable is an apply configuration such as *corev1ac.ServiceApplyConfiguration.
type applicable[A any] interface {
	runtime.ApplyConfiguration
	WithResourceVersion(version string) A
}

// apply makes current, which may be nil, agree with want, and returns the result.
// It sends nothing if the fields that the operator owns are as wanted already.
func apply[T any, P object[T], A applicable[A]](
	ctx context.Context, m *meter, current P, want A, extract func(P, string) (A, error),
) (P, error) {
	kind := reflect.TypeFor[T]().Name()
	// With a resource version, an object created since the lookup causes a conflict
	// instead of being taken over. No object has version "1", and creation ignores it.
	version := "1"
	if current != nil {
		owned, err := extract(current, resources.Manager)
		if err != nil {
			return nil, fmt.Errorf("reading the managed fields of the %s: %w", kind, err)
		}
		if isCurrent, err := hasAllFields(owned, want); isCurrent || err != nil {
			return current, err
		}
		version = current.GetResourceVersion()
	}
	err := m.operator.client.Apply(ctx, want.WithResourceVersion(version), client.ForceOwnership)
	switch {
	case apierrors.IsForbidden(err) && current != nil && !metav1.IsControlledBy(current, m.d):
		return nil, ownerChangeRefused(kind, current.GetName(), "cannot be adopted", err)
	case apierrors.IsInvalid(err):
		return nil, refusedObject(kind, err)
	case err != nil:
		return nil, fmt.Errorf("applying the %s: %w", kind, err)
	}
	// Apply has decoded the server's answer into want.
	return resources.Convert[T](want)
}

// refusedObject reports pod settings or containers that the API server rejected. The cause
// may be an admission policy that changes later, so the meter is polled.
func refusedObject(kind string, err error) error {
	fields := "spec.pod or spec.streaming.meter"
	if kind == "Service" {
		fields = "spec.streaming.service or spec.streaming.meter"
	}
	s := stalled(v1alpha1.ReasonInvalidSpec, "the API server rejected the meter's %s, so correct %s: %v", kind, fields, err)
	s.poll = idlePollInterval
	return s.err()
}

// remove deletes o and its dependents, but not a newer object of the same name.
func (m *meter) remove(ctx context.Context, o client.Object) error {
	err := m.operator.client.Delete(ctx, o, client.PropagationPolicy(metav1.DeletePropagationBackground), client.Preconditions{UID: new(o.GetUID())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", o.GetName(), err)
	}
	return nil
}
