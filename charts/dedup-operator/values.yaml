# The image that holds the operator and the engine. None is published: build it
# with "make image".
image:
  repository: dedup
  # The default is the chart's appVersion.
  tag: ""
  # Such as sha256:9f86d0... It overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent

engine:
  # The image that meters run. Empty fields are inherited from image above, except that
  # the digest is inherited only if the repository and the tag are also empty. Pin the tag
  # to upgrade the operator without restarting any meter.
  image:
    repository: ""
    tag: ""
    digest: ""
    pullPolicy: ""
  # How many meters restart at a time when that image changes. The first restarts alone.
  maxConcurrentUpgrades: 3

# The namespaces to watch for Deduplicators. The operator gets a Role in each. If the list
# is empty, it watches all namespaces and gets a ClusterRole.
watchNamespaces: []

crd:
  # A cluster has one CRD, so only one release may install it.
  install: true

rbac:
  # Lets the built-in roles view, edit and admin use Deduplicators. Ignored if
  # watchNamespaces is set and crd.install is false, so that such a release can be
  # installed without cluster-wide permissions.
  aggregate: true

# The operator's replicas. One leads, and the others stand by. Several replicas prefer
# different nodes, unless affinity or topologySpreadConstraints is set.
replicas: 1

podDisruptionBudget:
  # With several replicas, lets a node drain evict one at a time. Turn it off if you have a
  # budget of your own, because Kubernetes cannot evict a pod that has two.
  enabled: true

# Settings for the operator's pods. Configure a meter's pods in its spec.pod.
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
  # NetworkPolicy peers, such as Prometheus, that may scrape the operator and meters.
  scrapers: []
  operator:
    enabled: false
    # A policy cannot select the API server, so egress to it is allowed by port.
    apiServerPorts: [443, 6443]
  meters:
    enabled: false
    # The namespaces to create the policy in. The default is watchNamespaces.
    namespaces: []
    # The peers that may reach a meter's API. The default is every pod in its namespace.
    senders:
      - podSelector: {}
    # More peers, such as an ingress controller, that may reach only the port that a meter
    # has with streaming.service. That port serves no metrics.
    externalSenders: []

# podMonitor and prometheusRule need the Prometheus Operator. Set labels to match your
# Prometheus's selectors.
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
