# Optional: keeps other pods from calling the webhook. Set the address range in policy.yaml first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubemoor-webhook
resources:
  - policy.yaml
