apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Resizes the metrics-server that is already in kube-system.
namespace: kube-system
resources:
  - rbac.yaml
  - deployment.yaml
configMapGenerator:
  - name: kubemoor-nanny-config
    files: [NannyConfiguration]
    options: {disableNameSuffixHash: true} # edits are reloaded, and need no rollout
images:
  # Where you pushed the nanny.
  - name: kubemoor/nanny
    newName: registry.example/kubemoor/nanny
    newTag: latest
