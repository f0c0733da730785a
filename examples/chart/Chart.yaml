apiVersion: v2
name: kubemoor
description: Keeps pods on nodes that can run their images, and moves them to arm64 safely.
type: application
version: 0.1.0
appVersion: latest
kubeVersion: ">=1.30.0-0"
home: https://github.com/kubemoor/kubemoor
icon: https://raw.githubusercontent.com/kubemoor/kubemoor/main/schedext/simulator/internal/page/static/icon.svg
annotations:
  artifacthub.io/license: Apache-2.0
