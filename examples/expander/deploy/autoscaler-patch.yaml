# Points an existing Cluster Autoscaler at the expander. Take out its own --expander flag first.
#   kubectl -n kube-system patch deployment cluster-autoscaler --type=json --patch-file=autoscaler-patch.yaml
- {op: add, path: /spec/template/spec/containers/0/command/-, value: "--expander=grpc,least-waste"}
- {op: add, path: /spec/template/spec/containers/0/command/-, value: "--grpc-expander-url=kubemoor-expander.kubemoor-expander.svc.cluster.local:7000"}
- {op: add, path: /spec/template/spec/containers/0/command/-, value: "--grpc-expander-cert=/etc/kubemoor/ca.crt"}
- {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: kubemoor-ca, mountPath: /etc/kubemoor, readOnly: true}}
- {op: add, path: /spec/template/spec/volumes/-, value: {name: kubemoor-ca, configMap: {name: kubemoor-expander-ca}}}
