package controllers

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// ensureToken returns the Secret that holds the meter's bearer token.
func (m *meter) ensureToken(ctx context.Context) (*corev1.Secret, error) {
	ensure := m.generatedToken
	if s := m.d.Spec.Streaming; s != nil && s.HTTP != nil && s.HTTP.TokenSecretName != "" {
		ensure = m.usersToken
	}
	secret, err := ensure(ctx)
	if err != nil {
		return nil, err
	}
	// Rolling out without a token would take a working pod down.
	if len(bytes.TrimSpace(secret.Data[resources.TokenKey])) == 0 {
		return nil, reconciling(v1alpha1.ReasonTokenSecretMissing,
			"waiting for Secret %s with the key %q", secret.Name, resources.TokenKey).polled().err()
	}
	return secret, nil
}

// generatedToken returns the operator's own Secret, whose tokens are written once.
func (m *meter) generatedToken(ctx context.Context) (*corev1.Secret, error) {
	secret, err := find[corev1.Secret](ctx, m, resources.TokenSecretName(m.d))
	if err == nil && secret == nil {
		secret, err = create[corev1.Secret](ctx, m, resources.TokenSecret(m.d, rand.Text(), rand.Text()))
	}
	if err != nil {
		return nil, err
	}
	return secret, m.applyWhenDeleted(ctx, secret)
}

// usersToken returns the Secret that the spec names, empty if there is none yet.
func (m *meter) usersToken(ctx context.Context) (*corev1.Secret, error) {
	// A Secret that was generated earlier still follows whenDeleted.
	var generated corev1.Secret
	err := m.client.Get(ctx, m.key(resources.TokenSecretName(m.d)), &generated)
	if err == nil && !m.isForeign(&generated) && !m.isLeaving(&generated) {
		err = m.applyWhenDeleted(ctx, &generated)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}

	var secret corev1.Secret
	name := string(m.d.Spec.Streaming.HTTP.TokenSecretName)
	if err := m.live.Get(ctx, m.key(name), &secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	secret.Name = name
	return &secret, nil
}
