package resources

import (
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// TokenKey is the key of the bearer token in its Secret.
const TokenKey = "token"

// TokenSecret holds a streaming meter's tokens. It has no owner, since it may
// outlive d.
func TokenSecret(d *v1alpha1.Deduplicator, token, adminToken string) *corev1ac.SecretApplyConfiguration {
	return corev1ac.Secret(TokenSecretName(d), d.Namespace).
		WithLabels(Labels(d)).
		WithData(map[string][]byte{TokenKey: []byte(token), "adminToken": []byte(adminToken)})
}
