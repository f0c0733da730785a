apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubemoor-nanny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubemoor-nanny
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {nonResourceURLs: [/metrics], verbs: [get]} # only for --use-metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubemoor-nanny
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubemoor-nanny}
subjects:
  - {kind: ServiceAccount, name: kubemoor-nanny}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubemoor-nanny
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [metrics-server], verbs: [get, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    # The second is used where another workload's nanny holds the first.
    resourceNames: [addon-resizer, addon-resizer-deployment-metrics-server-metrics-server]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubemoor-nanny
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubemoor-nanny}
subjects:
  - {kind: ServiceAccount, name: kubemoor-nanny}
