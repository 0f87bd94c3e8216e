{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dedup-operator.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dedup-operator.labelsWith" (list . .Values.grafanaDashboard.labels) | nindent 4 }}
  {{- with .Values.grafanaDashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  dedup.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
