apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubemoor-expander
resources:
  - deployment.yaml
configMapGenerator:
  - name: kubemoor-expander
    files: [policy.yaml, prices.csv]
    options: {disableNameSuffixHash: true} # edits are reloaded, and need no rollout
images:
  # Where you pushed the expander.
  - name: kubemoor/expander
    newName: registry.example/kubemoor/expander
    newTag: latest
