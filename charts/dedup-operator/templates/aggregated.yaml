{{- if and .Values.rbac.aggregate (or .Values.crd.install (not .Values.watchNamespaces)) }}
{{- range .Files.Get "files/aggregated.yaml" | splitList "\n---\n" }}
{{- $role := fromYaml . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "dedup-operator.name" $ }}{{ trimPrefix "dedup-operator" $role.metadata.name }}
  labels:
    {{- include "dedup-operator.labelsWith" (list $ $role.metadata.labels) | nindent 4 }}
rules:
  {{- toYaml $role.rules | nindent 2 }}
{{- end }}
{{- end }}
