# Installs the operator and then the meters, from your copy of this repository.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: dedup
  namespace: flux-system
spec:
  url: https://git.example.com/billing/dedup.git
  ref: {branch: main}
  interval: 1m
---
# A Kustomization can depend only on another, so this one wraps the HelmRelease.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: dedup-operator
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: dedup}
  path: ./config/gitops/flux/operator
  interval: 10m
  retryInterval: 1m
  prune: true
  wait: true
  timeout: 5m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: dedup-meters
  namespace: flux-system
spec:
  dependsOn:
    - name: dedup-operator
  sourceRef: {kind: GitRepository, name: dedup}
  path: ./config/gitops/meters
  interval: 10m
  retryInterval: 1m
  prune: true
  # Flux reads a meter's conditions with no further setup.
  wait: true
  timeout: 10m
