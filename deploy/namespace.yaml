apiVersion: v1
kind: Namespace
metadata:
  name: restatus-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
