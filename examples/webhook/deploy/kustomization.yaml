apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubemoor-webhook
resources:
  - rbac.yaml
  - deployment.yaml
  - webhook.yaml
images:
  # Where you pushed the webhook.
  - name: kubemoor/webhook
    newName: registry.example/kubemoor/webhook
    newTag: latest
