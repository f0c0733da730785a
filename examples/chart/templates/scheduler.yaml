{{- if .Values.scheduler.enabled }}
{{- $config := tpl (.Files.Get "files/scheduler.yaml") $ }}
{{- $part := dict "root" $ "name" "scheduler" "values" .Values.scheduler "checksum" $config }}
{{ include "kubemoor.deployment" $part }}
    spec:
      priorityClassName: system-cluster-critical
      {{- include "kubemoor.pod" $part | nindent 6 }}
        - {name: config, configMap: {name: kubemoor-scheduler}}
      containers:
        - name: kube-scheduler
          image: {{ quote .Values.scheduler.image }}
          command: [kube-scheduler]
          args:
            - --config=/etc/kubemoor/scheduler.yaml
            - --authentication-skip-lookup
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 10259, path: /healthz}
            initialDelaySeconds: 15
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 10259, path: /readyz}
          resources: {{- toYaml .Values.scheduler.schedulerResources | nindent 12 }}
          {{- include "kubemoor.containerSecurity" $part | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/kubemoor, readOnly: true}
        - name: extender
          {{- include "kubemoor.image" (dict "root" $ "name" "extender") | nindent 10 }}
          args:
            - --listen=127.0.0.1:8888
            - --http-listen=:8080
            - --scheduler-name=kubemoor
            - {{ printf "--prefer=%s" (join "," .Values.webhook.prefer) | quote }}
            - --retry-timeout=30s
            {{- include "kubemoor.args" $part | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          {{- include "kubemoor.probes" $part | nindent 10 }}
          {{- include "kubemoor.container" $part | nindent 10 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubemoor.metadata" $part | nindent 2 }}
data:
  scheduler.yaml: {{ toJson $config }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {{- include "kubemoor.metadata" $part | nindent 2 }}
---
# Outside kube-system, GKE admits a pod of this priority class only under a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "kubemoor.metadata" (dict "root" $ "name" "scheduler-critical-pods") | nindent 2 }}
spec:
  hard: {pods: {{ ternary "1G" "20" (eq .Release.Namespace "kube-system") | quote }}}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
---
{{ include "kubemoor.account" $part }}
---
{{ include "kubemoor.binding" (merge (dict "kind" "ClusterRole" "role" "system:kube-scheduler") $part) }}
---
{{ include "kubemoor.binding" (merge (dict "kind" "ClusterRole" "role" "system:volume-scheduler" "binding" "kubemoor-scheduler-volumes") $part) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "kubemoor.metadata" $part | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kubemoor-scheduler], verbs: [get, update]}
---
{{ include "kubemoor.binding" (merge (dict "kind" "Role") $part) }}
{{- end }}
