# Values for Cluster Autoscaler's official Helm chart. Helm replaces lists, so if you
# already set extraVolumes or extraVolumeMounts, add these entries to yours.
#   helm upgrade cluster-autoscaler autoscaler/cluster-autoscaler --reuse-values -f autoscaler-values.yaml
extraArgs:
  expander: grpc,least-waste
  grpc-expander-url: kubemoor-expander.kubemoor-expander.svc.cluster.local:7000
  grpc-expander-cert: /etc/kubemoor/ca.crt
extraVolumes:
  - {name: kubemoor-ca, configMap: {name: kubemoor-expander-ca}}
extraVolumeMounts:
  - {name: kubemoor-ca, mountPath: /etc/kubemoor, readOnly: true}
