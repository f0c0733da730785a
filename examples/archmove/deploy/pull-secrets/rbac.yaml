apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubemoor-archmove-pull-secrets
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubemoor-archmove-pull-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubemoor-archmove-pull-secrets}
subjects:
  - {kind: ServiceAccount, name: kubemoor-archmove, namespace: kubemoor-webhook}
