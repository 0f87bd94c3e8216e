package controllers

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/controllers/internal/resources"
)

// updateCommonMetadata is for a claim or Secret. The other objects get theirs when they are applied.
func (m *meter) updateCommonMetadata(ctx context.Context, o client.Object) error {
	patch := client.MergeFromWithOptions(o.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{}) //nolint:forcetypeassert // A copy has its original's type.
	if !resources.SetCommonMetadata(m.d, o) {
		return nil
	}
	if err := m.operator.client.Patch(ctx, o, patch); err != nil {
		return fmt.Errorf("applying commonMetadata to %s: %w", o.GetName(), err)
	}
	return nil
}
