apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "dedup-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dedup-operator.labels" . | nindent 4 }}
