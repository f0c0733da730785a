#!/bin/sh
# Usage: certificate.sh DIR | kubectl apply -f -
#
# Prints the expander's TLS Secret, and a ConfigMap with its authority for the
# autoscaler. The authority is made once, in DIR. Run it again within a year to
# rotate the certificate: neither program needs a restart.
set -eu
dir=${1:?name a directory for the keys}
namespace=${EXPANDER_NAMESPACE:-kubemoor-expander}
host=kubemoor-expander.$namespace.svc
umask 077
mkdir -p "$dir"
cd "$dir"

[ -f ca.key ] || openssl req -x509 -newkey rsa:3072 -nodes -days 3650 -subj /CN=kubemoor-expander-ca -keyout ca.key -out ca.crt 2>openssl.log
echo "subjectAltName=DNS:$host,DNS:$host.cluster.local" >extensions.cnf
openssl req -newkey rsa:2048 -nodes -subj /CN=kubemoor-expander -keyout tls.key -out tls.csr 2>openssl.log
openssl x509 -req -in tls.csr -CA ca.crt -CAkey ca.key -CAcreateserial -days 365 -sha256 -extfile extensions.cnf -out tls.crt 2>openssl.log

kubectl create secret tls kubemoor-expander-tls -n "$namespace" --cert=tls.crt --key=tls.key --dry-run=client -o yaml
echo ---
kubectl create configmap kubemoor-expander-ca -n "${AUTOSCALER_NAMESPACE:-kube-system}" --from-file=ca.crt --dry-run=client -o yaml
