# Points a Cluster Autoscaler at the expander, whether or not its Deployment has volumes.
# For one that Helm installed, use autoscaler-values.yaml instead.
#
# ./patch-autoscaler.sh applies this, with the container's real name and its own args kept.
# If the container is named cluster-autoscaler and has no args, this does the same:
#   kubectl -n kube-system patch deployment cluster-autoscaler --type=strategic --patch-file=autoscaler-patch.yaml
spec:
  template:
    spec:
      containers:
        - name: cluster-autoscaler
          args: # these follow its command, and the last --expander counts
            - --expander=grpc,least-waste
            - --grpc-expander-url=kubemoor-expander.kubemoor-expander.svc.cluster.local:7000
            - --grpc-expander-cert=/etc/kubemoor/ca.crt
          volumeMounts:
            - {name: kubemoor-ca, mountPath: /etc/kubemoor, readOnly: true}
      volumes:
        - {name: kubemoor-ca, configMap: {name: kubemoor-expander-ca}}
