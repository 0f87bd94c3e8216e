package controllers

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

func TestCacheHoldsOnlyTheOperatorsObjectsInItsNamespaces(t *testing.T) {
	f := newFixture(t)
	own := f.launch("{}")
	f.createSecret("unrelated", map[string]string{"password": hidden})
	f.must(admin.Create(t.Context(), &corev1.Pod{ObjectMeta: f.named("unrelated"), Spec: own.Spec}))
	elsewhere := &corev1.Secret{ObjectMeta: f.named(f.namespace)}
	elsewhere.Namespace, elsewhere.Labels = "default", map[string]string{resources.LabelManagedBy: resources.Manager}
	f.must(admin.Create(t.Context(), elsewhere))

	options := cacheOptions([]string{f.namespace})
	options.Scheme = admin.Scheme()
	c, err := cache.New(operatorConfig, options)
	f.must(err)
	go func() { _ = c.Start(t.Context()) }() // A cache that did not start fails the lists.
	c.WaitForCacheSync(t.Context())

	var secrets corev1.SecretList
	var pods corev1.PodList
	var meters v1alpha1.DeduplicatorList
	f.must(errors.Join(c.List(t.Context(), &secrets), c.List(t.Context(), &pods), c.List(t.Context(), &meters)))
	if len(secrets.Items) != 1 || len(pods.Items) != 1 || len(meters.Items) != 1 {
		t.Fatalf("it holds %d Secrets, %d pods and %d meters, want one of each", len(secrets.Items), len(pods.Items), len(meters.Items))
	}
	equal(f, "the Secret", secrets.Items[0].Name, tokenSecret)
	equal(f, "the pod", pods.Items[0].UID, own.UID)
	equal(f, "the pod's spec", pods.Items[0].Spec, corev1.PodSpec{})
}
