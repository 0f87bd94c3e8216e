apiVersion: v1
kind: Namespace
metadata:
  name: dedup-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
