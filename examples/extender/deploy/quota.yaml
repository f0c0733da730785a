# Outside kube-system, GKE admits a pod of this priority class only under a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: kubemoor-scheduler-critical-pods
spec:
  hard: {pods: "20"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
