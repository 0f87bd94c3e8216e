{{- if .Values.prometheusRule.enabled }}
{{- $job := include "dedup-operator.job" . }}
{{- $rules := list }}
{{- $unknown := .Values.prometheusRule.disabledAlerts | default list }}
{{- range .Files.Get "files/alerts.yaml" | replace "OPERATOR_JOB" $job | replace "METERS_JOB" (print $job "-meters") | fromYamlArray }}
  {{- if has .alert $unknown }}
    {{- $unknown = without $unknown .alert }}
  {{- else }}
    {{- $rules = append $rules . }}
  {{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabledAlerts: there is no alert %s" (join " or " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "dedup-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dedup-operator.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    - name: dedup
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
