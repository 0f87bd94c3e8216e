# Turns on every template, and sets every value of the operator's pod.
image:
  repository: registry.example.com:5000/dedup
  tag: "1.10"
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
replicas: 2
imagePullSecrets: [{name: registry}]
podLabels: {team: billing, tier: "1"}
podAnnotations: {example.com/injected: "false"}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: spot, operator: DoesNotExist}]
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}
networkPolicy:
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  operator: {enabled: true}
  meters:
    enabled: true
    namespaces: [billing]
    externalSenders:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: gateway}
podMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
grafanaDashboard: {enabled: true, annotations: {grafana_folder: Billing}}
