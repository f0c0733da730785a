apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubemoor-archmove
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-archmove}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubemoor-archmove}
    spec:
      serviceAccountName: kubemoor-archmove
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kubemoor-archmove}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: archmove
          image: kubemoor/archmove
          args:
            - watch
            - --listen=:8080
            - --webhook-namespace=kubemoor-webhook
            - --policy=/etc/kubemoor/placement.yaml
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
          readinessProbe:
            httpGet: {port: http, path: /readyz}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: placement, mountPath: /etc/kubemoor, readOnly: true}
      volumes:
        - {name: placement, configMap: {name: kubemoor-placement}}
