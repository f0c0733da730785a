apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# An agent to drive by hand. loadctl and the library create their own.
namespace: kubemoor-consumer
resources:
  - consumer.yaml
images:
  # Where you pushed the consumer.
  - name: kubemoor/consumer
    newName: registry.example/kubemoor/consumer
    newTag: latest
