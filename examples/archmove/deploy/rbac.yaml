apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubemoor-archmove
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubemoor-archmove
rules:
  # It creates pods only as dry runs, which the admission policy below enforces.
  # It deletes only a pod that is not Ready, and that its budget will not let go.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [list]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get, list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubemoor-archmove
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubemoor-archmove}
subjects:
  - {kind: ServiceAccount, name: kubemoor-archmove, namespace: kubemoor-webhook}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubemoor-archmove
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kubemoor-moves], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kubemoor-archmove], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubemoor-archmove
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubemoor-archmove}
subjects:
  - {kind: ServiceAccount, name: kubemoor-archmove, namespace: kubemoor-webhook}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kubemoor-archmove
---
# RBAC cannot tell a dry run from a real creation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubemoor-archmove
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
  matchConditions:
    - name: archmove
      expression: request.userInfo.username == "system:serviceaccount:kubemoor-webhook:kubemoor-archmove"
  validations:
    - expression: has(request.dryRun) && request.dryRun
      message: archmove may create pods only as dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubemoor-archmove
spec:
  policyName: kubemoor-archmove
  validationActions: [Deny]
