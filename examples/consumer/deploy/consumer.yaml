apiVersion: v1
kind: Namespace
metadata:
  name: kubemoor-consumer
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: Service
metadata: {name: consumer}
spec:
  selector: {app.kubernetes.io/name: kubemoor-consumer}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: consumer}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-consumer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubemoor-consumer}
    spec:
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: consumer
          image: kubemoor/consumer
          env:
            # Without this Secret, anything in the cluster may ask for load.
            - name: CONSUMER_TOKEN
              valueFrom:
                secretKeyRef: {name: consumer-token, key: token, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
