# streaming.service and commonMetadata. specs.yaml describes the format.

- case: an empty service
  spec: {streaming: {service: {}}}
- case: a load balancer with every setting
  spec:
    streaming:
      service:
        type: LoadBalancer
        annotations: {service.beta.kubernetes.io/aws-load-balancer-scheme: internal}
        loadBalancerSourceRanges: [192.0.2.0/24, "2001:db8::/32"]
        loadBalancerClass: service.k8s.aws/nlb
        externalTrafficPolicy: Local
        nodePort: 30080
- case: a node port with no source ranges
  spec: {streaming: {service: {type: NodePort, nodePort: 30080, externalTrafficPolicy: Local, loadBalancerSourceRanges: []}}}
- case: a service of type ExternalName
  spec: {streaming: {service: {type: ExternalName}}}
  refused: spec.streaming.service.type
- case: source ranges that nothing would enforce
  spec: {streaming: {service: {type: NodePort, loadBalancerSourceRanges: [192.0.2.0/24]}}}
  refused: spec.streaming.service.loadBalancerSourceRanges
- case: a source range that is an address
  spec: {streaming: {service: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.1]}}}
  refused: spec.streaming.service.loadBalancerSourceRanges
- case: a source range that is IPv4 within IPv6
  spec: {streaming: {service: {type: LoadBalancer, loadBalancerSourceRanges: ["::ffff:192.0.2.0/120"]}}}
  refused: spec.streaming.service.loadBalancerSourceRanges
- case: a class with no load balancer
  spec: {streaming: {service: {loadBalancerClass: example.com/lb}}}
  refused: spec.streaming.service.loadBalancerClass
- case: a class with a space
  spec: {streaming: {service: {type: LoadBalancer, loadBalancerClass: my class}}}
  refused: spec.streaming.service.loadBalancerClass
- case: a traffic policy with ClusterIP
  spec: {streaming: {service: {externalTrafficPolicy: Local}}}
  refused: spec.streaming.service.externalTrafficPolicy
- case: a node port with ClusterIP
  spec: {streaming: {service: {type: ClusterIP, nodePort: 30080}}}
  refused: spec.streaming.service.nodePort
- case: a node port that is no port
  spec: {streaming: {service: {type: NodePort, nodePort: 65536}}}
  refused: spec.streaming.service.nodePort
- case: a service annotation of the operator's
  spec: {streaming: {service: {annotations: {dedup.metering.dev/spec: x}}}}
  refused: spec.streaming.service.annotations
- case: a service annotation that is no key
  spec: {stateEpoch: 1, streaming: {service: {annotations: {"a b": x}}}}
  refused: spec.streaming.service.annotations
  engineOnly: true
- case: a service on Kafka with no API
  spec: {streaming: {service: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.service
- case: a service on Kafka with the API
  spec: {streaming: {service: {}, http: {}, kafka: {brokers: ["kafka:9092"], outputTopic: out, errorTopic: errors}}}
- case: a container on the API's port, with no service
  spec: {streaming: {meter: {containers: [{name: m, image: m, ports: [{containerPort: 18080}]}]}}}
- case: a container on the API's port
  spec: {stateEpoch: 1, streaming: {service: {}, meter: {containers: [{name: m, image: m, ports: [{containerPort: 18080}]}]}}}
  refused: spec.streaming.meter.containers[0].ports
  engineOnly: true

- case: the team's labels and annotations
  spec:
    commonMetadata:
      labels: {team: billing, empty: "", app.kubernetes.io/part-of: billing, notkubernetes.io/a: b}
      annotations: {example.com/owner: "Billing <billing@example.com>", argocd.argoproj.io/sync-options: Prune=false}
- case: a common label of the operator's
  spec: {commonMetadata: {labels: {dedup.metering.dev/deduplicator: other}}}
  refused: spec.commonMetadata.labels
- case: a common label by which Argo CD prunes
  spec: {commonMetadata: {labels: {app.kubernetes.io/instance: billing}}}
  refused: spec.commonMetadata.labels
- case: a common label of the StatefulSet's
  spec: {commonMetadata: {labels: {controller-revision-hash: a}}}
  refused: spec.commonMetadata.labels
- case: a common label with a space in its value
  spec: {commonMetadata: {labels: {team: a b}}}
  refused: spec.commonMetadata.labels.team
- case: a common label that is no key
  spec: {stateEpoch: 1, commonMetadata: {labels: {"a,b": c}}}
  refused: spec.commonMetadata.labels
  engineOnly: true
- case: a common annotation by which Argo CD prunes
  spec: {commonMetadata: {annotations: {argocd.argoproj.io/tracking-id: a}}}
  refused: spec.commonMetadata.annotations
- case: a common annotation that configures a load balancer
  spec: {commonMetadata: {annotations: {service.beta.kubernetes.io/aws-load-balancer-type: external}}}
  refused: spec.commonMetadata.annotations
