#!/bin/sh
# Usage: patch-autoscaler.sh [DEPLOYMENT]
#
# Applies autoscaler-patch.yaml to the first container of Cluster Autoscaler's Deployment. A
# patch replaces a whole list of args, so this puts the container's own in front of the new ones.
set -eu
deployment=${1:-cluster-autoscaler}
namespace=${AUTOSCALER_NAMESPACE:-kube-system}

container() {
  kubectl -n "$namespace" get deployment "$deployment" -o go-template="{{with index .spec.template.spec.containers 0}}$1{{end}}"
}
NAME=$(container '{{.name}}')
ARGS=$(container '{{range .args}}            - {{printf "%q\n" .}}{{end}}')
ARGS=$(printf '%s\n' "$ARGS" | sed -E '/^ *- "--(expander|grpc-expander-url|grpc-expander-cert)=/d')
export NAME ARGS

patch=$(awk '
  /- name: cluster-autoscaler$/ { sub(/cluster-autoscaler/, ENVIRON["NAME"]) }
  { print }
  /^ *args:/ { print ENVIRON["ARGS"] }
' "$(dirname "$0")/autoscaler-patch.yaml")
kubectl -n "$namespace" patch deployment "$deployment" --type=strategic --patch="$patch"
