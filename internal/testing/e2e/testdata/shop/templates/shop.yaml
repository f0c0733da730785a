{{- range $name, $image := dict "web" "shop/multi:1" "billing" "shop/amd:1" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  replicas: 2
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      containers:
        - name: app
          image: {{ $.Values.registry }}/{{ $image }}
          resources:
            requests: {cpu: 750m}
{{- end }}
---
# A template whose condition is false leaves only its comment.
{{- if .Values.cache }}
kind: StatefulSet
{{- end }}
