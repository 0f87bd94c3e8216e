package controllers

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// A namedSecret is one of the user's Secrets, and what the engine needs of it.
type namedSecret struct {
	field string // under spec.streaming
	name  v1alpha1.ObjectName
	// check's error may name the Secret's keys, but never shows a value.
	check func(*corev1.Secret) error
}

func namedSecrets(d *v1alpha1.Deduplicator) []namedSecret {
	http, kafka := resources.HTTP(d), cmp.Or(resources.Kafka(d), &v1alpha1.Kafka{})
	kafkaTLS, sasl := cmp.Or(kafka.TLS, &v1alpha1.KafkaTLS{}), cmp.Or(kafka.SASL, &v1alpha1.KafkaSASL{})
	saslOAuth2, registry := cmp.Or(sasl.OAuth2, &v1alpha1.OAuth2{}), cmp.Or(kafka.SchemaRegistry, &v1alpha1.SchemaRegistry{})
	return slices.DeleteFunc([]namedSecret{
		{"http.tokenSecretName", http.TokenSecretName, checkTokens},
		{"http.namedTokensSecretName", http.NamedTokensSecretName, func(*corev1.Secret) error { return nil }}, // See updateTokens.
		{"http.tlsSecretName", http.TLSSecretName, checkKeyPair},
		{"http.output.headersSecretName", resources.HeadersSecretName(d), checkHeaders},
		{"http.output.oauth2.secretName", resources.OAuth2SecretName(d), checkOAuth2Client},
		{"kafka.tls.caSecretName", kafkaTLS.CASecretName, checkCACertificates},
		{"kafka.tls.certSecretName", kafkaTLS.CertSecretName, checkKeyPair},
		{"kafka.sasl.secretName", sasl.SecretName, checkLogin},
		{"kafka.sasl.oauth2.secretName", saslOAuth2.SecretName, checkOAuth2Client},
		{"kafka.schemaRegistry.secretName", registry.SecretName, checkLogin},
		{"kafka.schemaRegistry.caSecretName", registry.CASecretName, checkCACertificates},
	}, func(s namedSecret) bool { return s.name == "" })
}

// ensureSecrets checks that every Secret that the pod mounts exists and is usable.
func (m *meter) ensureSecrets(ctx context.Context) error {
	if resources.HasAPI(m.d) && resources.HTTP(m.d).TokenSecretName == "" {
		if err := m.ensureGeneratedTokens(ctx); err != nil {
			return err
		}
	}
	for _, named := range namedSecrets(m.d) {
		secret, err := read[corev1.Secret](ctx, m, string(named.name))
		if err != nil {
			return err
		}
		if secret == nil {
			return secretMissing("waiting for Secret %s: create it, or correct spec.streaming.%s", named.name, named.field)
		}
		if err := named.check(secret); err != nil {
			return err
		}
	}
	return nil
}

// ensureGeneratedTokens writes the tokens of the operator's own Secret once, and never again.
func (m *meter) ensureGeneratedTokens(ctx context.Context) error {
	secret, err := find[corev1.Secret](ctx, m, resources.TokenSecretName(m.d))
	if err == nil && secret == nil {
		secret, err = create[corev1.Secret](ctx, m, resources.TokenSecret(m.d, rand.Text(), rand.Text()))
	}
	if err == nil {
		err = m.updateCommonMetadata(ctx, secret)
	}
	if err != nil {
		return err
	}
	return checkTokens(secret)
}

func isUnprintable(r rune) bool { return r < ' ' || r > '~' }

func checkTokens(secret *corev1.Secret) error {
	if err := requireKeys(secret, resources.TokenKey); err != nil {
		return err
	}
	for _, key := range []string{resources.TokenKey, resources.AdminTokenKey} {
		_, present := secret.Data[key]
		if token := valueOf(secret, key); present && (token == "" || strings.ContainsFunc(token, isUnprintable)) {
			return secretInvalid("the key %q of Secret %s is not a valid token: it must be one line of printable ASCII", key, secret.Name)
		}
	}
	return nil
}

func checkKeyPair(secret *corev1.Secret) error {
	if err := requireKeys(secret, corev1.TLSCertKey, corev1.TLSPrivateKeyKey); err != nil {
		return err
	}
	// The parser's error is left out, since it can quote its input.
	if _, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err != nil {
		return secretInvalid("Secret %s has no valid key pair: put a PEM certificate in %q and its private key in %q",
			secret.Name, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
	return nil
}

func checkCACertificates(secret *corev1.Secret) error {
	if err := requireKeys(secret, resources.CAKey); err != nil {
		return err
	}
	if !x509.NewCertPool().AppendCertsFromPEM(secret.Data[resources.CAKey]) {
		return secretInvalid("Secret %s has no valid CA certificate: put a PEM certificate in %q", secret.Name, resources.CAKey)
	}
	return nil
}

func checkLogin(secret *corev1.Secret) error {
	return requireKeys(secret, corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey)
}

func checkOAuth2Client(secret *corev1.Secret) error {
	keys := []string{resources.ClientIDKey, resources.ClientSecretKey}
	if err := requireKeys(secret, keys...); err != nil {
		return err
	}
	for _, key := range keys {
		if strings.ContainsFunc(valueOf(secret, key), isUnprintable) {
			return secretInvalid("the key %q of Secret %s is not a valid OAuth2 client credential: it must be one line of printable ASCII", key, secret.Name)
		}
	}
	return nil
}

func checkHeaders(secret *corev1.Secret) error {
	if len(secret.Data) == 0 {
		return secretMissing("waiting for Secret %s to have a key for each header, such as Authorization", secret.Name)
	}
	// Every key that a Secret can have is a valid name for a header.
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		if !httpguts.ValidHeaderFieldValue(valueOf(secret, key)) {
			return secretInvalid("the key %q of Secret %s is not a valid header value: it must be one line", key, secret.Name)
		}
	}
	return nil
}

func requireKeys(secret *corev1.Secret, keys ...string) error {
	for _, key := range keys {
		if valueOf(secret, key) == "" {
			return secretMissing("waiting for Secret %s to have a value for the key %q", secret.Name, key)
		}
	}
	return nil
}

// valueOf trims a value as the engine does.
func valueOf(secret *corev1.Secret, key string) string {
	return strings.TrimSpace(string(secret.Data[key]))
}

func secretMissing(format string, args ...any) error {
	return reconciling(v1alpha1.ReasonSecretMissing, format, args...).polled().err()
}

func secretInvalid(format string, args ...any) error {
	return stalled(v1alpha1.ReasonSecretInvalid, format, args...).polled().err()
}
