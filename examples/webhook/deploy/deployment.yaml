apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubemoor-webhook
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-webhook}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubemoor-webhook}
    spec:
      serviceAccountName: kubemoor-webhook
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kubemoor-webhook}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: kubemoor/webhook
          args:
            - --listen=:10250 # a private GKE cluster's control plane reaches pods only on this port and 443
            - --http-listen=:8080
            - --prefer=arm64
            - --tolerate=arm64
            - --policy=/etc/kubemoor/placement.yaml
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: GOMEMLIMIT, value: 400MiB}
          ports:
            - {name: https, containerPort: 10250}
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
          readinessProbe:
            httpGet: {port: http, path: /readyz}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # keeps serving until it has left the Service
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: placement, mountPath: /etc/kubemoor, readOnly: true}
      volumes:
        - {name: placement, configMap: {name: kubemoor-placement}}
---
apiVersion: v1
kind: Service
metadata:
  name: kubemoor-webhook
spec:
  selector: {app.kubernetes.io/name: kubemoor-webhook}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubemoor-webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-webhook}
