package resources

import (
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// The keys of the bearer tokens in their Secret.
const (
	TokenKey      = "token"
	AdminTokenKey = "adminToken"
)

// TokenSecret holds a streaming meter's tokens.
func TokenSecret(d *v1alpha1.Deduplicator, token, adminToken string) *corev1ac.SecretApplyConfiguration {
	secret := corev1ac.Secret(TokenSecretName(d), d.Namespace).
		WithLabels(objectLabels(d)).
		WithAnnotations(trackedAnnotations(d)).
		WithData(map[string][]byte{TokenKey: []byte(token), AdminTokenKey: []byte(adminToken)})
	if OwnsState(d) {
		secret.WithOwnerReferences(ownerReference(d))
	}
	return secret
}
