apiVersion: v1
kind: Namespace
metadata:
  name: kubemoor-expander
  labels:
    pod-security.kubernetes.io/enforce: restricted
    kubemoor/ignore: "true" # its own pods must start while it is down
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubemoor-expander
---
# For the annotation kubemoor/only on namespaces, and a placement policy's namespaceSelector.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubemoor-expander
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubemoor-expander
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubemoor-expander}
subjects:
  - {kind: ServiceAccount, name: kubemoor-expander, namespace: kubemoor-expander}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubemoor-expander
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-expander}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubemoor-expander}
    spec:
      serviceAccountName: kubemoor-expander
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kubemoor-expander}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: expander
          image: kubemoor/expander
          args:
            - --listen=:7000
            - --http-listen=:8080
            - --config=/etc/kubemoor/policy/policy.yaml
            - --tls-cert-file=/etc/kubemoor/tls/tls.crt
            - --tls-private-key-file=/etc/kubemoor/tls/tls.key
          env:
            - {name: GOMEMLIMIT, value: 900MiB}
          ports:
            - {name: grpc, containerPort: 7000}
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
          readinessProbe:
            httpGet: {port: http, path: /readyz}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # keeps serving until it has left the Service
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/kubemoor/policy, readOnly: true}
            - {name: tls, mountPath: /etc/kubemoor/tls, readOnly: true}
      volumes:
        - {name: policy, configMap: {name: kubemoor-expander}}
        - {name: tls, secret: {secretName: kubemoor-expander-tls}} # from certificate.sh
---
apiVersion: v1
kind: Service
metadata:
  name: kubemoor-expander
spec:
  selector: {app.kubernetes.io/name: kubemoor-expander}
  ports:
    - {name: grpc, port: 7000, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubemoor-expander
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kubemoor-expander}
