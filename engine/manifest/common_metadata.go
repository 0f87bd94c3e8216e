package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"metering.dev/dedup/api/v1alpha1"
)

const maxMetadataKeys = 64

// Kubernetes gives these keys a meaning on some kind of object, such as a claim's class or a
// Service's load balancer. Argo CD prunes an object that has its tracking keys and is not in Git.
var reservedCommonKey = regexp.MustCompile(
	`^(([^/]*\.)?(kubernetes\.io|k8s\.io)/|dedup\.metering\.dev/|(argocd\.argoproj\.io/(instance|tracking-id)|controller-revision-hash|controller-uid|job-name)$)`)

func (p *problems) checkCommonMetadata(m *v1alpha1.CommonMetadata) {
	const labels, annotations = "spec.commonMetadata.labels", "spec.commonMetadata.annotations"
	labelKeys := slices.Sorted(maps.Keys(m.Labels))
	p.checkCommonKeys(labels, labelKeys, "write a key such as team or example.com/team")
	for _, key := range labelKeys {
		p.checkLabelValue(fmt.Sprintf("%s.%.64s", labels, key), string(m.Labels[key]))
	}
	p.checkCommonKeys(annotations, slices.Sorted(maps.Keys(m.Annotations)), "write another key, or move it to pod.annotations or streaming.service.annotations")
}

func (p *problems) checkCommonKeys(path string, keys []string, advice string) {
	p.limitCount(path, len(keys), maxMetadataKeys)
	for _, key := range keys {
		if reservedCommonKey.MatchString(key) && key != "app.kubernetes.io/part-of" && key != "app.kubernetes.io/version" {
			p.add(path, fmt.Sprintf("%.64q is reserved for Kubernetes, Argo CD or the operator: %s", key, advice))
		}
		p.checkKeySyntax(path, key)
	}
}
