apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The rights that --in-place needs beside the others.
namespace: kube-system
resources:
  - rbac.yaml
