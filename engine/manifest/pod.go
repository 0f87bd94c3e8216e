package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"metering.dev/dedup/api/v1alpha1"
)

// These checks cover what is specific to a meter's pod. The API server checks the
// rest when the operator creates the workload.

var (
	imageSyntax = regexp.MustCompile(`^\S*$`)
	// The operator and the Job controller find their pods by these.
	reservedKey = regexp.MustCompile(`^(app\.kubernetes\.io/(name|component|managed-by)$|dedup\.metering\.dev/|batch\.kubernetes\.io/)`)
	minMemory   = resource.MustParse("128Mi")
)

const enginePort = 8080

func (p *problems) checkPod(pod *v1alpha1.Pod) {
	const path = "spec.pod."
	p.limitLength(path+"image", pod.Image, 1024)
	if !imageSyntax.MatchString(pod.Image) {
		p.add(path+"image", "has a space in it: write a name such as registry.example.com/dedup:0.1.0")
	}
	choose(p, path+"imagePullPolicy", pod.ImagePullPolicy, corev1.PullIfNotPresent, corev1.PullAlways, corev1.PullNever)
	p.checkObjectName(path+"serviceAccountName", pod.ServiceAccountName)
	p.checkObjectName(path+"priorityClassName", pod.PriorityClassName)
	checkNames(p, path+"env", pod.Env, func(e corev1.EnvVar) string { return e.Name })
	checkNames(p, path+"imagePullSecrets", pod.ImagePullSecrets, func(s corev1.LocalObjectReference) string { return s.Name })
	if grace := pod.TerminationGracePeriodSeconds; grace != nil && *grace < 1 {
		p.add(path+"terminationGracePeriodSeconds", "would let two pods use the state at once: write 1 or more")
	}
	if pod.Resources != nil {
		if limit, set := pod.Resources.Limits[corev1.ResourceMemory]; set && limit.Cmp(minMemory) < 0 {
			p.add(path+"resources.limits.memory", "is less than the engine needs: write "+minMemory.String()+" or more")
		}
	}
	p.checkKeys(path+"annotations", pod.Annotations)
	p.checkKeys(path+"labels", pod.Labels)
	for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
		p.checkLabelValue(path+"labels", pod.Labels[key])
	}
}

func (p *problems) checkLabelValue(path, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		p.add(path, fmt.Sprintf("%.64q cannot be a label's value: write at most 63 letters, digits, hyphens, underscores and dots", value))
	}
}

func (p *problems) checkKeys(path string, pairs map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if reservedKey.MatchString(key) {
			p.add(path, fmt.Sprintf("%.64q is set by the operator: remove it, or write another key", key))
		} else {
			p.checkKeySyntax(path, key)
		}
	}
}

func (p *problems) checkKeySyntax(path, key string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		p.add(path, fmt.Sprintf("%.64q cannot be a key: write a name such as team or example.com/team", key))
	}
}

func (p *problems) checkMeter(m *v1alpha1.Meter) {
	const containers, volumes = "spec.streaming.meter.containers", "spec.streaming.meter.volumes"
	if len(m.Containers) == 0 {
		p.add(containers, "needs at least one container: write containers: [{name: meter, image: NAME}]")
	}
	p.limitCount(containers, len(m.Containers), 16)
	p.limitCount(volumes, len(m.Volumes), 64)
	volumeNames := checkNames(p, volumes, m.Volumes, func(v corev1.Volume) string { return v.Name })
	p.checkUnreserved(volumes, volumeNames, "state")
	p.checkUnreserved(containers, checkNames(p, containers, m.Containers, func(c corev1.Container) string { return c.Name }), "dedup")

	for i := range m.Containers {
		c, at := &m.Containers[i], fmt.Sprintf("%s[%d].", containers, i)
		if c.Image == "" {
			p.add(containers, fmt.Sprintf("%.64q needs an image: write image: NAME", c.Name))
		}
		for _, name := range checkNames(p, at+"env", c.Env, func(e corev1.EnvVar) string { return e.Name }) {
			if name == "DEDUP_URL" || name == "DEDUP_TOKEN" {
				p.add(at+"env", name+" is set by the operator: remove it")
			}
		}
		if slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == enginePort || port.Name == "dedup" }) {
			p.add(at+"ports", fmt.Sprintf("the port %d and the port name dedup are reserved for the engine: write another port or name", enginePort))
		}
		for _, mount := range c.VolumeMounts {
			if !slices.Contains(volumeNames, mount.Name) {
				p.add(at+"volumeMounts", fmt.Sprintf("%.64q is not among the meter's volumes: write it under %s", mount.Name, volumes))
			}
		}
	}
}

func (p *problems) checkUnreserved(path string, names []string, reserved string) {
	for _, name := range names {
		if name == reserved || strings.HasPrefix(name, "dedup-") {
			p.add(path, fmt.Sprintf("the name %.64q is reserved for the engine: write another name", name))
		}
	}
}

// checkNames checks that each item has a unique name, and returns the names.
func checkNames[T any](p *problems, path string, items []T, nameOf func(T) string) []string {
	names, seen := make([]string, len(items)), map[string]bool{}
	for i, item := range items {
		at, name := fmt.Sprintf("%s[%d]", path, i), nameOf(item)
		if name == "" {
			p.add(at+".name", "is required: write a name")
		} else if seen[name] {
			p.add(at, fmt.Sprintf("the name %.64q is used twice: write it once", name))
		}
		names[i], seen[name] = name, true
	}
	return names
}
