# Installs the operator and then the meters, from your copy of this repository.
# Patch argocd-cm with health.yaml first.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: dedup-operator
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/billing/dedup.git
    targetRevision: main
    path: charts/dedup-operator
    helm:
      releaseName: dedup-operator
      valuesObject:
        image:
          repository: registry.example.com/dedup
  destination:
    server: https://kubernetes.default.svc
    namespace: dedup-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
# Not a later wave of the Application above: a sync with waves stays open until all is
# Healthy or Degraded, so a suspended meter would hold up the commit that resumes it.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: dedup-meters
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/billing/dedup.git
    targetRevision: main
    path: config/gitops/meters
  destination:
    server: https://kubernetes.default.svc
    namespace: billing
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # A field that the CRD does not have yet is then refused, not dropped.
    syncOptions: [ServerSideApply=true]
    # The sync fails until the operator's Application has brought the CRD.
    retry:
      limit: 10
      backoff: {duration: 10s, factor: 2, maxDuration: 1m}
