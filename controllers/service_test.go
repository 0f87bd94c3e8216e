package controllers

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/controllers/internal/resources"
)

const loadBalancer = "service: {type: LoadBalancer, annotations: {example.com/scheme: internal}, loadBalancerSourceRanges: [192.0.2.0/24], externalTrafficPolicy: Local}"

// checkService compares the Service's type and the pods' port that it leads to.
func (f *fixture) checkService(want string) *corev1.Service {
	f.t.Helper()
	service := get[corev1.Service](f, meterName)
	equal(f, "the Service", fmt.Sprint(service.Spec.Type, " ", service.Spec.Ports[0].TargetPort.IntVal), want)
	return service
}

func (f *fixture) checkTemplateHasAPIPort(want bool) {
	f.t.Helper()
	equal(f, "the template has the API port", resources.HasAPIPort(&get[appsv1.StatefulSet](f, meterName).Spec.Template), want)
}

// exposeAndWithdraw is one of the [lifecycles].
func exposeAndWithdraw(o *faultyOperator) {
	r := o.newReplicaSet()
	r.start(replicatedSpec("", 2))

	o.settle(kafkaSpec("commonMetadata: {labels: {team: billing}}", "http: {}, replicas: 2, "+loadBalancer, ""))
	r.expectUpdates(1)
	equal(o.fixture, "the annotation while a pod is old", o.checkService("ClusterIP 8080").Annotations["example.com/scheme"], "")
	r.catchUp(1)
	r.expectUpdates(0)
	r.catchUp(0)
	o.await("Ready", "Serving", "the load balancer has no address yet")
	service := o.checkService("LoadBalancer 18080")

	o.patch(service, `{"metadata":{"finalizers":["service.kubernetes.io/load-balancer-cleanup"]}}`)
	o.settle(replicatedSpec("", 2))
	o.await("Reconciling", "AwaitingDeletion", "the load balancer of Service meter")
	o.checkTemplateHasAPIPort(true)
	o.patch(o.checkService("ClusterIP 18080"), `{"metadata":{"finalizers":null}}`)
	o.settle("")
	o.checkTemplateHasAPIPort(false)
	service = o.checkService("ClusterIP 8080")
	equal(o.fixture, "the number of annotations", len(service.Annotations), 1)
	equal(o.fixture, "the claim's labels", get[corev1.PersistentVolumeClaim](o.fixture, stateClaim).Labels, service.Labels)
}

func TestAServiceIsExposedOnlyOnceItsPodsAreReadyOnTheAPIPort(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start("{}")

	o.settle("{streaming: {" + loadBalancer + "}}")
	o.checkService("ClusterIP 8080")
	o.remove(get[corev1.Service](o.fixture, meterName))
	o.settle("")
	o.checkService("ClusterIP 8080")

	r.crashes = true
	r.expectUpdates(0)
	o.checkService("ClusterIP 18080")
	o.setPodStatus(r.pods[0], readyEngine)
	r.start("")
	o.checkService("LoadBalancer 18080")

	// A restart must not cost the load balancer its address.
	o.settle("{rolling: {duration: 7d}, streaming: {" + loadBalancer + "}}")
	r.expectUpdates(0)
	o.checkService("LoadBalancer 18080")
}

func TestACloudControllersFieldsAreLeft(t *testing.T) {
	f := newFixture(t)
	f.serve("{streaming: {" + loadBalancer + "}}")
	service := f.checkService("LoadBalancer 18080")
	equal(f, "source ranges", service.Spec.LoadBalancerSourceRanges, []string{"192.0.2.0/24"})
	equal(f, "traffic policy", service.Spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyLocal)
	f.patch(service, `{"metadata":{"annotations":{"cloud.example.com/id":"7"}}}`)
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "meter.example.com"}}
	f.must(admin.Status().Update(t.Context(), service))
	f.await("Ready", "Serving", "the load balancer's address is meter.example.com")
	f.checkAtRest()

	f.setSpec("{streaming: {service: {type: LoadBalancer}}}")
	f.await("Ready", "Serving", "meter.example.com")
	edited := f.checkService("LoadBalancer 18080")
	equal(f, "the node port", edited.Spec.Ports[0].NodePort, service.Spec.Ports[0].NodePort)
	equal(f, "source ranges", edited.Spec.LoadBalancerSourceRanges, nil)
	equal(f, "annotations", []string{edited.Annotations["example.com/scheme"], edited.Annotations["cloud.example.com/id"]}, []string{"", "7"})

	f.setSpec("{streaming: {service: {type: LoadBalancer, loadBalancerClass: example.com/lb}}}")
	f.await("Stalled", "InvalidSpec", "correct spec.streaming.service")
	f.setSpec("{streaming: {service: {}}}")
	f.await("Ready", "Serving", "")
	f.checkService("ClusterIP 18080")
	f.setSpec("{streaming: {service: {type: LoadBalancer, loadBalancerClass: example.com/lb}}}")
	f.await("Ready", "Serving", "no address yet")
	equal(f, "the class", f.checkService("LoadBalancer 18080").Spec.LoadBalancerClass, new("example.com/lb"))
	equal(f, "rollouts", get[appsv1.StatefulSet](f, meterName).Generation, 1)
}

func TestAServiceThatWasExposedByHandKeepsTheAPIPort(t *testing.T) {
	f := newFixture(t)
	f.serve("{streaming: {service: {}}}")
	f.patch(get[corev1.Service](f, meterName), `{"spec":{"type":"NodePort"}}`)

	f.setSpec("{}")
	f.await("Stalled", "ServiceExposed", "the type NodePort")
	f.checkTemplateHasAPIPort(true)
	f.patch(f.checkService("NodePort 18080"), `{"spec":{"type":"ClusterIP"}}`)
	f.rollOut()
	f.checkService("ClusterIP 8080")
}
