package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// object is a pointer to an API type such as corev1.Secret.
type object[T any] interface {
	*T
	client.Object
}

// read returns the object of that name, whoever made it, or nil if there is none.
func read[T any, P object[T]](ctx context.Context, m *meter, name string) (P, error) {
	found := P(new(T))
	err := m.client.Get(ctx, m.key(name), found)
	if apierrors.IsNotFound(err) {
		// The cache may lag, and never holds what others have made.
		err = m.live.Get(ctx, m.key(name), found)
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

// find returns the meter's own object of that name, or nil if the name is free.
// An object that is not the meter's to use is an obstacle.
func find[T any, P object[T]](ctx context.Context, m *meter, name string) (P, error) {
	found, err := read[T, P](ctx, m, name)
	switch kind := reflect.TypeFor[T]().Name(); {
	case found == nil:
		return nil, err
	case m.isForeign(found):
		return nil, stalled(v1alpha1.ReasonNameTaken,
			"%s %s exists and does not belong to this Deduplicator: delete it, or give the Deduplicator another name",
			kind, name).polled().err()
	case m.isLeaving(found):
		return nil, reconciling(v1alpha1.ReasonAwaitingDeletion, "%s %s is being deleted", kind, name).err()
	default:
		return found, nil
	}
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
	labels := o.GetLabels()
	return labels[resources.LabelManagedBy] != resources.Manager || labels[resources.LabelMeter] != m.d.Name
}

// isLeaving reports whether o is being deleted, or is about to follow an earlier
// Deduplicator of this name.
func (m *meter) isLeaving(o client.Object) bool {
	owner := metav1.GetControllerOf(o)
	return o.GetDeletionTimestamp() != nil || owner != nil && owner.UID != m.d.UID
}

func (m *meter) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: m.d.Namespace, Name: name}
}

// create makes an object whose content must never be overwritten.
func create[T any, P object[T]](ctx context.Context, m *meter, want runtime.ApplyConfiguration) (P, error) {
	created, err := typed[T, P](want)
	if err != nil {
		return nil, err
	}
	if err := m.client.Create(ctx, created); err != nil {
		return nil, fmt.Errorf("creating %s %s: %w", reflect.TypeFor[T]().Name(), created.GetName(), err)
	}
	return created, nil
}

// apply makes current, which may be nil, agree with want, and returns the result.
// It sends nothing if the fields that the operator owns are as wanted already.
func apply[T any, P object[T], A runtime.ApplyConfiguration](
	ctx context.Context, m *meter, current P, want A, extract func(P, string) (A, error),
) (P, error) {
	kind := reflect.TypeFor[T]().Name()
	var opts []client.ApplyOption
	if current != nil {
		owned, err := extract(current, resources.Manager)
		if err != nil {
			return nil, fmt.Errorf("reading the managed fields of the %s: %w", kind, err)
		}
		if equality.Semantic.DeepEqual(owned, want) {
			return current, nil
		}
		opts = append(opts, client.ForceOwnership)
	}
	err := m.client.Apply(ctx, want, opts...)
	if apierrors.IsForbidden(err) && current != nil && !metav1.IsControlledBy(current, m.d) {
		return nil, ownerChangeRefused(kind, current.GetName(), "cannot be adopted", err)
	}
	if err != nil {
		return nil, fmt.Errorf("applying the %s: %w", kind, err)
	}
	// Apply has decoded the server's answer into want.
	return typed[T, P](want)
}

// typed converts an apply configuration to the API type that it describes.
func typed[T any, P object[T]](config runtime.ApplyConfiguration) (P, error) {
	text, err := json.Marshal(config)
	if err != nil {
		return nil, fmt.Errorf("encoding %T: %w", config, err)
	}
	converted := P(new(T))
	if err := json.Unmarshal(text, converted); err != nil {
		return nil, fmt.Errorf("decoding %T: %w", converted, err)
	}
	return converted, nil
}
