# A Deployment of its own, so that a resize does not restart the nanny. The
# container works as a sidecar too.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubemoor-nanny
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-nanny}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubemoor-nanny}
    spec:
      serviceAccountName: kubemoor-nanny
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nanny
          image: kubemoor/nanny
          args:
            - --namespace=kube-system
            - --deployment=metrics-server
            - --container=metrics-server
            - --config-dir=/etc/config
            - --cpu=0m
            - --extra-cpu=1m
            - --memory=0Mi
            - --extra-memory=2Mi
            - --estimator=exponential
            - --minClusterSize=100
            - --threshold=5
            - --leader-election-enable
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {port: http, path: /health-check}
          readinessProbe:
            httpGet: {port: http, path: /readyz}
          resources:
            requests: {cpu: 10m, memory: 25Mi}
            limits: {memory: 50Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/config, readOnly: true}
      volumes:
        - {name: config, configMap: {name: kubemoor-nanny-config}}
