apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# An account for "simulator record". The recorder itself runs beside your scheduler.
namespace: kubemoor-recorder
resources:
  - rbac.yaml
