apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# A namespace for load, and an account with what loadctl and the library need in it.
namespace: kubemoor-load
resources:
  - rbac.yaml
