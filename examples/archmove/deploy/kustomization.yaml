# "archmove watch", beside the webhook. Apply the webhook's manifests first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubemoor-webhook
resources:
  - rbac.yaml
  - deployment.yaml
images:
  # Where you pushed archmove.
  - name: kubemoor/archmove
    newName: registry.example/kubemoor/archmove
    newTag: latest
