package resources

import (
	"cmp"
	"fmt"

	"metering.dev/dedup/api/v1alpha1"
)

// Port is the port of a streaming meter's API, on its pod and on its Service.
const Port = 8080

// The keys of the Secret that output.oauth2 names.
const (
	ClientIDKey     = "clientID"
	ClientSecretKey = "clientSecret"
)

// HTTP returns the settings of d's API, which may be empty.
func HTTP(d *v1alpha1.Deduplicator) v1alpha1.HTTP {
	if s := d.Spec.Streaming; s != nil && s.HTTP != nil {
		return *s.HTTP
	}
	return v1alpha1.HTTP{}
}

// HasAPI reports whether a streaming meter serves the HTTP API.
func HasAPI(d *v1alpha1.Deduplicator) bool { return Kafka(d) == nil || IsReplicatedAPI(d) }

// IsReplicatedAPI reports whether d has both http and kafka, so that every replica takes requests.
func IsReplicatedAPI(d *v1alpha1.Deduplicator) bool {
	return Kafka(d) != nil && d.Spec.Streaming.HTTP != nil
}

// HeadersSecretName names the Secret of headers for d's output, if there is one.
func HeadersSecretName(d *v1alpha1.Deduplicator) v1alpha1.ObjectName {
	if output := HTTP(d).Output; output != nil {
		return output.HeadersSecretName
	}
	return ""
}

// OAuth2SecretName names the Secret of OAuth2 client credentials for d's output, if there is one.
func OAuth2SecretName(d *v1alpha1.Deduplicator) v1alpha1.ObjectName {
	if output := HTTP(d).Output; output != nil && output.OAuth2 != nil {
		return output.OAuth2.SecretName
	}
	return ""
}

// URL is the address of d's API within the cluster.
func URL(d *v1alpha1.Deduplicator) string {
	return fmt.Sprintf("%s://%s:%d", scheme(d), host(d), Port)
}

func host(d *v1alpha1.Deduplicator) string { return d.Name + "." + d.Namespace + ".svc" }

// TokenSecretInUse names the Secret that holds d's sender and admin tokens: the user's, or else the generated one.
func TokenSecretInUse(d *v1alpha1.Deduplicator) string {
	return cmp.Or(string(HTTP(d).TokenSecretName), TokenSecretName(d))
}

func hasTLS(d *v1alpha1.Deduplicator) bool { return HTTP(d).TLSSecretName != "" }

func scheme(d *v1alpha1.Deduplicator) string {
	if hasTLS(d) {
		return "https"
	}
	return "http"
}
