apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: dedup-operator
  namespace: flux-system
spec:
  releaseName: dedup-operator
  targetNamespace: dedup-system
  storageNamespace: dedup-system
  interval: 10m
  chart:
    spec:
      sourceRef: {kind: GitRepository, name: dedup}
      chart: ./charts/dedup-operator
      # By default, only a new version in Chart.yaml would be noticed.
      reconcileStrategy: Revision
  install:
    createNamespace: true
    remediation: {retries: 3}
  values:
    image:
      repository: registry.example.com/dedup
