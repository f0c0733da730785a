{{- $registries := .Values.registries }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubemoor.metadata" (dict "root" $ "name" "placement") | nindent 2 }}
data:
  placement.yaml: {{ merge (dict "apiVersion" "kubemoor/v1" "kind" "PlacementPolicy") .Values.policy | toYaml | quote }}
  {{- with .Values.prices }}
  prices.csv: {{ toJson . }}
  {{- end }}
  {{- with $registries.caBundle }}
  ca.crt: {{ toJson . }}
  {{- end }}
  {{- with $registries.credentialPlugins.providers }}
  providers.yaml: {{ dict "apiVersion" "kubelet.config.k8s.io/v1" "kind" "CredentialProviderConfig" "providers" . | toYaml | quote }}
  {{- end }}
{{- if $registries.readPodPullSecrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubemoor-pull-secrets
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- else if $registries.pullSecrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "kubemoor.metadata" (dict "root" $ "name" "pull-secrets") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson $registries.pullSecrets }}, verbs: [get]}
{{- end }}
{{- if and .Values.certManager.enabled (not .Values.certManager.issuerRef) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "kubemoor.metadata" (dict "root" $ "name" "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "kubemoor.metadata" (dict "root" $ "name" "authority") | nindent 2 }}
spec:
  isCA: true
  commonName: kubemoor
  duration: 87600h0m0s
  secretName: kubemoor-authority
  issuerRef: {name: kubemoor-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "kubemoor.metadata" (dict "root" $ "name" "authority") | nindent 2 }}
spec:
  ca: {secretName: kubemoor-authority}
{{- end }}
