# A small mixed cluster. The images under registry.example/shop are served inside the simulator.
apiVersion: v1
kind: Node
metadata:
  name: graviton-a
  labels: {kubernetes.io/os: linux, kubernetes.io/arch: arm64}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: graviton-b
  labels: {kubernetes.io/os: linux, kubernetes.io/arch: arm64}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: intel-a
  labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: intel-b
  labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: batch
  labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
spec:
  taints: [{key: dedicated, value: batch, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: checkout, namespace: shop}
spec:
  containers:
    - name: web
      image: registry.example/shop/web:1
      resources: {requests: {cpu: 500m, memory: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: billing, namespace: shop}
spec:
  containers:
    - name: web
      image: registry.example/shop/web:1
      resources: {requests: {cpu: 1500m, memory: 4Gi}}
    - name: legacy
      image: registry.example/shop/legacy:1
---
apiVersion: v1
kind: Pod
metadata: {name: encoder, namespace: shop}
spec:
  containers:
    - name: encoder
      image: registry.example/shop/encoder:1
      resources: {requests: {cpu: "2", memory: 2Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: clash, namespace: shop}
spec:
  containers:
    - name: encoder
      image: registry.example/shop/encoder:1
      resources: {requests: {cpu: 100m, memory: 128Mi}}
    - name: legacy
      image: registry.example/shop/legacy:1
---
apiVersion: v1
kind: Pod
metadata: {name: database, namespace: shop}
spec:
  nodeName: intel-b
  containers:
    - name: legacy
      image: registry.example/shop/legacy:1
      resources: {requests: {cpu: "3", memory: 10Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 6
  template:
    spec:
      containers:
        - name: web
          image: registry.example/shop/web:1
          resources: {requests: {cpu: "1", memory: 2Gi}}
