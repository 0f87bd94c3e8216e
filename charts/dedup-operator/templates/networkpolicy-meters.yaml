{{- $policy := .Values.networkPolicy }}
{{- if $policy.meters.enabled }}
{{- range $policy.meters.namespaces | default .Values.watchNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "dedup-operator.name" $ }}-meters
  namespace: {{ quote . }}
  labels:
    {{- include "dedup-operator.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "dedup-operator.meterSelector" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        # The operator reads each meter's metrics.
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}
          podSelector:
            matchLabels:
              {{- include "dedup-operator.selector" $ | nindent 14 }}
        # The replicas of a Kafka meter call each other.
        - podSelector:
            matchLabels:
              {{- include "dedup-operator.meterSelector" $ | nindent 14 }}
        {{- range list $policy.meters.senders $policy.scrapers | compact }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - {protocol: TCP, port: 8080}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with list $policy.meters.senders $policy.meters.externalSenders | compact }}
    # With streaming.service, the Service leads to this port, which serves no metrics.
    - from:
        {{- range . }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - {protocol: TCP, port: 18080}
    {{- end }}
{{- else }}
{{- fail "networkPolicy.meters.enabled: a NetworkPolicy covers only one namespace: list your meters' namespaces in networkPolicy.meters.namespaces" }}
{{- end }}
{{- end }}
