package resources

import (
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// mountHTTPSecrets gives engine the mounts and flags of the Secrets that streaming.http needs.
func mountHTTPSecrets(d *v1alpha1.Deduplicator, pod *corev1.PodSpec, engine *corev1.Container) {
	adminToken := secretKeys(TokenSecretInUse(d), AdminTokenKey)
	adminToken.Optional = new(true)
	dir := mountSecret(pod, engine, "auth", secretKeys(TokenSecretInUse(d), TokenKey), adminToken)
	engine.Args = append(engine.Args, "--token-file", dir+"/"+TokenKey, "--admin-token-file", dir+"/"+AdminTokenKey)

	if name := HTTP(d).NamedTokensSecretName; name != "" {
		named := secretKeys(string(name))
		// Otherwise the kubelet would keep the files of a deleted Secret, and its tokens would stay valid.
		named.Optional = new(true)
		engine.Args = append(engine.Args, "--tokens-dir", mountSecret(pod, engine, "named-tokens", named))
	}
	if hasTLS(d) {
		dir := mountSecret(pod, engine, "tls", secretKeys(string(HTTP(d).TLSSecretName), corev1.TLSCertKey, corev1.TLSPrivateKeyKey))
		engine.Args = append(engine.Args, "--tls-cert-file", dir+"/"+corev1.TLSCertKey, "--tls-key-file", dir+"/"+corev1.TLSPrivateKeyKey)
	}
	if name := HeadersSecretName(d); name != "" {
		dir := mountSecret(pod, engine, "headers", secretKeys(string(name)))
		engine.Args = append(engine.Args, "--output-headers-dir", dir)
	}
	if name := OAuth2SecretName(d); name != "" {
		dir := mountSecret(pod, engine, "oauth2", secretKeys(string(name), ClientIDKey, ClientSecretKey))
		engine.Args = append(engine.Args, "--oauth2-dir", dir)
	}
}

// mountSecret mounts a whole directory, since the kubelet never refreshes a subPath.
func mountSecret(pod *corev1.PodSpec, engine *corev1.Container, name string, secrets ...*corev1.SecretProjection) (dir string) {
	// The default mode lets the engine read them even where the pod has no fsGroup.
	projected := &corev1.ProjectedVolumeSource{}
	for _, secret := range secrets {
		projected.Sources = append(projected.Sources, corev1.VolumeProjection{Secret: secret})
	}
	volume, dir := "dedup-"+name, "/etc/dedup/"+name
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Projected: projected}})
	engine.VolumeMounts = append(engine.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
	return dir
}

// secretKeys projects these keys of a Secret, or with none given, all of them.
func secretKeys(name string, keys ...string) *corev1.SecretProjection {
	source := &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	for _, key := range keys {
		source.Items = append(source.Items, corev1.KeyToPath{Key: key, Path: key})
	}
	return source
}
