package controllers

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

const restricted = "securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"

// everySetting has the parts that the API server deinvalids, normalises or treats as atomic.
const everySetting = `
  streaming:
    meter:
      containers:
        - name: meter
          image: meter:1
          ` + restricted + `
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
            - {name: EMPTY, value: ""}
          ports: [{name: http, containerPort: 9000}, {containerPort: 9000, protocol: UDP}]
          readinessProbe: {httpGet: {port: http}}
          livenessProbe: {grpc: {port: 9001}}
          lifecycle: {preStop: {httpGet: {port: 9000}}}
          resources: {requests: {cpu: 1000m, memory: 1024Mi}}
          volumeMounts: [{name: spool, mountPath: /spool}]
        - {name: helper, image: helper:1, resources: {}, ` + restricted + `}
      volumes:
        - {name: spool, emptyDir: {}}
        - {name: about, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
        - {name: big, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
  pod:
    image: dedup:test
    imagePullPolicy: IfNotPresent
    imagePullSecrets: [{name: registry}]
    resources: {requests: {cpu: "0.5"}, limits: {memory: 1Gi}}
    env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
    envFrom: [{secretRef: {name: proxy}}]
    labels: {team: billing}
    annotations: {example.com/owner: billing}
    serviceAccountName: billing
    nodeSelector: {pool: state}
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}
    tolerations: [{operator: Exists}]
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
    terminationGracePeriodSeconds: 90`

func (f *fixture) template() corev1.PodTemplateSpec {
	f.t.Helper()
	return get[appsv1.StatefulSet](f, meterName).Spec.Template
}

func (f *fixture) servicePorts() (ports []string) {
	f.t.Helper()
	for _, port := range get[corev1.Service](f, meterName).Spec.Ports {
		ports = append(ports, fmt.Sprint(port.Name, " ", port.Port, "/", port.Protocol))
	}
	return ports
}

func TestEverySettingConvergesAndCanBeRemoved(t *testing.T) {
	f := newFixture(t)
	f.serve("{}")
	plain := f.template()

	f.serve(everySetting)
	f.checkAtRest()
	pod := f.createPod().Spec
	equal(f, "the engine's restart policy", *pod.InitContainers[0].RestartPolicy, corev1.ContainerRestartPolicyAlways)
	equal(f, "the engine's address", pod.Containers[1].Env[0], corev1.EnvVar{Name: "DEDUP_URL", Value: "http://127.0.0.1:8080"})
	equal(f, "the token's Secret", pod.Containers[1].Env[1].ValueFrom.SecretKeyRef.Name, tokenSecret)
	equal(f, "ports", f.servicePorts(), []string{"http 8080/TCP", "meter-http 9000/TCP", "meter-udp-9000 9000/UDP"})
	equal(f, "the claim has the pod's label", get[corev1.PersistentVolumeClaim](f, stateClaim).Labels["team"], "")

	f.serve("{}")
	equal(f, "the template", f.template(), plain)
	equal(f, "ports", f.servicePorts(), []string{"http 8080/TCP"})
}

func TestPinnedImageOutlastsAnOperatorUpgrade(t *testing.T) {
	f := newFixture(t)
	f.serve("{pod: {image: dedup:pinned}}")
	f.checkAtRestWith(resources.Image{Name: "dedup:newer", PullPolicy: testImage.PullPolicy})
}

func TestFSGroupCanBeSwitchedOff(t *testing.T) {
	f := newFixture(t)
	f.serve("{}")
	equal(f, "fsGroup", f.template().Spec.SecurityContext.FSGroup, new(int64(65532)))

	f.serve("{pod: {securityContext: {}}}")
	pod := f.createPod().Spec
	equal(f, "the pod's context", pod.SecurityContext, &corev1.PodSecurityContext{})
	equal(f, "the engine's user", pod.Containers[0].SecurityContext.RunAsUser, nil)
	f.checkAtRest()
}

func TestAddedArgumentIsUndone(t *testing.T) {
	f := newFixture(t)
	f.serve("{}")
	set := get[appsv1.StatefulSet](f, meterName)
	engine := &set.Spec.Template.Spec.Containers[0]
	want := strings.Join(engine.Args, " ")
	engine.Args = append(engine.Args, "--allow-unauthenticated")
	f.must(admin.Update(t.Context(), set))
	f.eventually(func() (bool, string) {
		args := strings.Join(f.template().Spec.Containers[0].Args, " ")
		return args == want, args
	})
}

func TestSettingsThatOnlyTheAPIServerRejects(t *testing.T) {
	const invalid = "pod: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}, "
	t.Parallel()
	t.Run("streaming", func(t *testing.T) {
		f := newFixture(t)
		f.serve("{}")
		before := f.template()
		f.setSpec("{" + invalid + "}")
		f.await("Stalled", "InvalidSpec", "must be less than or equal to cpu limit")
		equal(f, "the template", f.template(), before)
		f.createPod()
		f.eventually(func() (bool, string) {
			return get[v1alpha1.Deduplicator](f, meterName).Status.Replicas == 1, "the new pod is not counted"
		})
	})
	t.Run("batch", func(t *testing.T) {
		f := newFixture(t)
		f.createFilesClaim()
		f.setSpec(strings.Replace(batchSpec("1"), "{", "{"+invalid, 1))
		equal(f, "runs", len(f.await("Stalled", "InvalidSpec", "must be less than or equal to cpu limit").Status.Runs), 0)
		f.start("1")
	})
}
