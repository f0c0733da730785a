apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 4
  template:
    spec:
      containers:
        - {name: api, image: "shop/multi", resources: {requests: {cpu: 500m}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: api-1, namespace: shop, ownerReferences: [{kind: Deployment, name: api}]}
spec: {replicas: 4, template: {spec: {containers: [{name: api, image: shop/retired}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: api-1-a, namespace: shop, ownerReferences: [{kind: ReplicaSet, name: api-1}]}
spec: {containers: [{name: api, image: shop/retired}, {name: injected, image: shop/sidecar}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: billing, namespace: shop}
spec:
  jobTemplate:
    spec:
      parallelism: 3
      template:
        spec:
          initContainers: [{name: wait, image: shop/sidecar}]
          containers: [{name: bill, image: shop/legacy, resources: {limits: {cpu: 2}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: "agent\e[2J", namespace: shop}
spec: {template: {spec: {nodeSelector: {kubernetes.io/arch: amd64}, containers: [{name: agent, image: shop/multi}]}}}
---
apiVersion: db.example/v1
kind: Database
metadata: {name: orders, namespace: shop}
spec:
  logo: {image: "https://shop.example/logo.png"}
  exporter: {image: {repository: shop/multi, tag: latest}}
  workers:
    - replicas: 2
      template: {spec: {containers: [{name: db, image: shop/legacy, resources: {requests: {cpu: 250m}}}, {name: default}]}}
status: {image: shop/retired}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {image: shop/retired}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: typo}
spec: {template: {spec: {containers: [{name: a, image: shop/missing}]}}}
