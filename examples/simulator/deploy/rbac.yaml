apiVersion: v1
kind: Namespace
metadata:
  name: kubemoor-recorder
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: recorder}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubemoor-recorder}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubemoor-recorder}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubemoor-recorder}
subjects: [{kind: ServiceAccount, name: recorder}]
