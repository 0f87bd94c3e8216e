{{- /* "helm upgrade --reuse-values" from an earlier chart has no podDisruptionBudget value. */}}
{{- if and (gt (int .Values.replicas) 1) (dig "enabled" true (.Values.podDisruptionBudget | default dict)) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "dedup-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dedup-operator.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # Otherwise an operator that cannot start would block every drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "dedup-operator.selector" . | nindent 6 }}
{{- end }}
