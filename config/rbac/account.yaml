apiVersion: v1
kind: ServiceAccount
metadata:
  name: dedup-operator
  namespace: dedup-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dedup-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dedup-operator
subjects:
  - kind: ServiceAccount
    name: dedup-operator
    namespace: dedup-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dedup-operator
  namespace: dedup-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: dedup-operator
subjects:
  - kind: ServiceAccount
    name: dedup-operator
    namespace: dedup-system
