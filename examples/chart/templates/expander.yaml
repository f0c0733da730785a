{{- if .Values.expander.enabled }}
{{- $part := dict "root" $ "name" "expander" "values" .Values.expander }}
{{- $steps := list }}
{{- range .Values.expander.steps }}
{{- if or $.Values.prices (ne (dig "cheapest" "source" "" .) "prices.csv") }}
{{- $steps = append $steps . }}
{{- end }}
{{- end }}
{{ include "kubemoor.deployment" $part }}
    spec:
      {{- include "kubemoor.pod" $part | nindent 6 }}
        - {name: policy, configMap: {name: kubemoor-expander}}
        - {name: tls, secret: {secretName: {{ quote .Values.expander.tlsSecret }}}}
      containers:
        - name: expander
          {{- include "kubemoor.image" $part | nindent 10 }}
          args:
            - --listen=:7000
            - --http-listen=:8080
            - --config=/etc/kubemoor/policy/policy.yaml
            - --tls-cert-file=/etc/kubemoor/tls/tls.crt
            - --tls-private-key-file=/etc/kubemoor/tls/tls.key
            {{- include "kubemoor.args" $part | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 7000}
            - {name: http, containerPort: 8080}
          {{- include "kubemoor.probes" $part | nindent 10 }}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- include "kubemoor.container" $part | nindent 10 }}
            - {name: policy, mountPath: /etc/kubemoor/policy, readOnly: true}
            - {name: tls, mountPath: /etc/kubemoor/tls, readOnly: true}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubemoor.metadata" $part | nindent 2 }}
data:
  policy.yaml: {{ dict "apiVersion" "kubemoor/v1" "kind" "ExpanderPolicy" "steps" $steps | toYaml | quote }}
  {{- with .Values.prices }}
  prices.csv: {{ toJson . }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "kubemoor.metadata" $part | nindent 2 }}
spec:
  selector: {app.kubernetes.io/name: kubemoor-expander}
  ports:
    - {name: grpc, port: 7000, targetPort: grpc}
---
{{ include "kubemoor.budget" $part }}
---
{{ include "kubemoor.account" $part }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubemoor-expander
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  {{- if .Values.registries.verifyBinaries }}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  {{- end }}
---
{{ include "kubemoor.binding" (merge (dict "kind" "ClusterRole") $part) }}
{{- if .Values.certManager.enabled }}
---
{{ include "kubemoor.certificate" (merge (dict "secret" .Values.expander.tlsSecret) $part) }}
{{- end }}
{{- end }}
