apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubemoor-scheduler
resources:
  - rbac.yaml
  - quota.yaml
  - deployment.yaml
configMapGenerator:
  - name: scheduler-config
    files:
      - scheduler.yaml
images:
  # The Kubernetes version. Keep it at your API server's minor version.
  - name: registry.k8s.io/kube-scheduler
    newTag: v1.34.3
  # Where you pushed the extender.
  - name: kubemoor/extender
    newName: registry.example/kubemoor/extender
    newTag: latest
