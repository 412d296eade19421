apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "restatus.selector" . | nindent 6 }}
