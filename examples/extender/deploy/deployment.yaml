apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubemoor-scheduler
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubemoor-scheduler}
    spec:
      serviceAccountName: kubemoor-scheduler
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kubemoor-scheduler}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kube-scheduler
          image: registry.k8s.io/kube-scheduler
          command: [kube-scheduler]
          args:
            - --config=/etc/kubemoor/scheduler.yaml
            - --authentication-skip-lookup # so that it needs no role in kube-system
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 10259, path: /healthz}
            initialDelaySeconds: 15
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 10259, path: /readyz}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/kubemoor, readOnly: true}
        - name: extender
          image: kubemoor/extender
          args:
            - --listen=127.0.0.1:8888 # only the scheduler beside it may ask
            - --http-listen=:8080
            - --scheduler-name=kubemoor
            - --prefer=arm64
            - --retry-timeout=30s
          env:
            # The heap can pass this by one request of 256 MiB, and must still fit the limit below.
            - {name: GOMEMLIMIT, value: 640MiB}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
          readinessProbe:
            httpGet: {port: http, path: /readyz}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: scheduler-config}
