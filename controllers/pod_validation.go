package controllers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/controllers/internal/resources"
)

// validatePod has the API server check a StatefulSet's pod, as that of a Job in a dry run. Before
// Kubernetes 1.34, a StatefulSet may have an invalid pod. Its controller then deletes the running
// pod, and cannot create another.
func (m *meter) validatePod(ctx context.Context, set *appsv1ac.StatefulSetApplyConfiguration) error {
	job, err := resources.ValidationJob(set)
	if err != nil {
		return err
	}
	err = m.operator.client.Create(ctx, job, client.DryRunAll)
	switch {
	case isAboutThePod(err):
		return refusedObject("pod", err)
	case err == nil, apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err), apierrors.IsAlreadyExists(err):
		return nil // A quota or an admission policy for Jobs says nothing about the StatefulSet.
	default:
		return fmt.Errorf("validating the pod: %w", err)
	}
}

func isAboutThePod(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return false
	}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		if strings.HasPrefix(cause.Field, "spec.template.spec.") {
			return true
		}
	}
	return false
}
