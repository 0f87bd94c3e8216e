package resources

import (
	"fmt"

	"metering.dev/dedup/api/v1alpha1"
)

// The port of a streaming meter's API, on its pod and on its Service.
const (
	port     = 8080
	portName = "http"
)

// HTTP returns the settings of d's API, which may be empty.
func HTTP(d *v1alpha1.Deduplicator) v1alpha1.HTTP {
	if s := d.Spec.Streaming; s != nil && s.HTTP != nil {
		return *s.HTTP
	}
	return v1alpha1.HTTP{}
}

// HeadersSecretName names the Secret of headers for d's output, if there is one.
func HeadersSecretName(d *v1alpha1.Deduplicator) v1alpha1.ObjectName {
	if output := HTTP(d).Output; output != nil {
		return output.HeadersSecretName
	}
	return ""
}

// URL is the address of d's API within the cluster.
func URL(d *v1alpha1.Deduplicator) string {
	return fmt.Sprintf("%s://%s.%s.svc:%d", scheme(d), d.Name, d.Namespace, port)
}

func scheme(d *v1alpha1.Deduplicator) string {
	if HTTP(d).TLSSecretName != "" {
		return "https"
	}
	return "http"
}
