# The image that holds the operator and the engine. None is published: build it
# with "make image".
image:
  repository: dedup
  # The default is the chart's appVersion.
  tag: ""
  # Such as sha256:9f86d0... It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent

engine:
  # The image that meters run. What is left empty is taken from the one above, and
  # the digest only if the repository and the tag are too.
  # Pin the tag to upgrade the operator without restarting any meter.
  image:
    repository: ""
    tag: ""
    digest: ""
    pullPolicy: ""

# The namespaces whose meters the operator runs, with a Role in each. With none,
# it runs those of all namespaces, with a ClusterRole.
watchNamespaces: []

crd:
  # A cluster has one CRD, so only one release may install it.
  install: true

rbac:
  # Lets the built-in roles view, edit and admin use Deduplicators. It has no effect
  # on a release with watchNamespaces and no CRD, which needs no cluster rights.
  aggregate: true

# The operator's replicas. One leads, and the others stand by.
replicas: 1

# These are for the operator's pods. A meter's are under its spec.pod.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}
imagePullSecrets: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []

networkPolicy:
  # The peers that may read metrics under either policy, such as Prometheus.
  scrapers: []
  operator:
    enabled: false
    # A policy cannot select the API server, so it is known by its ports.
    apiServerPorts: [443, 6443]
  meters:
    enabled: false
    # Where to put the policy. The default is watchNamespaces.
    namespaces: []
    # The peers that may reach a meter's API. The default is its own namespace.
    senders:
      - podSelector: {}

# These two need the Prometheus Operator. Give them the labels by which your
# Prometheus selects them.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # The names of alerts to leave out.
  disabledAlerts: []

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
