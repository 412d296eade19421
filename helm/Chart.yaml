apiVersion: v2
name: restatus
description: Injects a sidecar that resolves Kubernetes status-write conflicts for unmodified controllers
type: application
version: 0.2.0
appVersion: 0.2.0
# Native sidecar containers are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [controller, operator, sidecar]
