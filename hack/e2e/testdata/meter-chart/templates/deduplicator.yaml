apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata:
  name: {{ .Release.Name }}
spec: {{ toJson .Values.spec }}
