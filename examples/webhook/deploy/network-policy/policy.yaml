apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kubemoor-webhook
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kubemoor-webhook}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      from:
        # Replace this with the addresses that your API servers call from. If it is wrong,
        # each new pod waits for the webhook's timeout and then passes unchanged.
        - ipBlock: {cidr: 192.0.2.0/28}
        # Some control planes reach pods through Konnectivity agents, which run here.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
    # Health and metrics say nothing about any pod.
    - ports: [{port: http}]
