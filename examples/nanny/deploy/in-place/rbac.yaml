apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubemoor-nanny-in-place
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubemoor-nanny-in-place
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubemoor-nanny-in-place}
subjects:
  - {kind: ServiceAccount, name: kubemoor-nanny, namespace: kube-system}
