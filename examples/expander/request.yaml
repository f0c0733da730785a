# Try: expander explain --config=deploy/policy.yaml request.yaml
apiVersion: kubemoor/v1
kind: ExpanderRequest
pods:
  web:
    spec:
      containers:
        - name: web
          image: shop/web:2
          imagePullPolicy: Never # so that this sample asks no registry
          resources: {requests: {cpu: "3", memory: 6Gi}}
options:
  - id: spot-a-large
    nodeCount: 1
    pods: [web, web]
    node:
      metadata:
        labels: {kubernetes.io/arch: amd64, node.kubernetes.io/instance-type: m7i.2xlarge, karpenter.sh/capacity-type: spot}
      status: {capacity: {cpu: "8", memory: 32Gi}}
  - id: on-demand
    nodeCount: 2
    pods: [web, web]
    node:
      metadata:
        labels: {kubernetes.io/arch: amd64, node.kubernetes.io/instance-type: m7i.xlarge, karpenter.sh/capacity-type: on-demand}
      status: {capacity: {cpu: "4", memory: 16Gi}}
  - id: spot-b-arm
    nodeCount: 1
    pods: [web, web]
    node:
      metadata:
        labels: {kubernetes.io/arch: arm64, node.kubernetes.io/instance-type: m7g.2xlarge, karpenter.sh/capacity-type: spot}
      status: {capacity: {cpu: "8", memory: 32Gi}}
