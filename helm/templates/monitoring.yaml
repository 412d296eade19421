{{- $monitoring := .Values.monitoring -}}
{{- define "restatus.monitoring.metadata" -}}
name: {{ include "restatus.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "restatus.labels" . | fromYaml | merge (deepCopy .Values.monitoring.labels) | toYaml | nindent 2 }}
{{- end -}}

{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "restatus.monitoring.metadata" . | nindent 2 }}
spec:
  # The port's name does the selecting, so the webhook and hand-wired sidecars are found too.
  namespaceSelector:
    any: true
  selector: {}
  podMetricsEndpoints:
    - port: restatus-admin
      relabelings:
        # `owner` is the pod's ReplicaSet, StatefulSet or Job, or else the pod itself.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_controller_name, __meta_kubernetes_pod_name]
          regex: ;?([^;]+).*
          targetLabel: owner
        # A target that is down exports nothing, so only its labels can say what it is.
        - action: replace
          replacement: sidecar
          targetLabel: restatus_role
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_label_app_kubernetes_io_component]
          regex: restatus;(webhook)
          targetLabel: restatus_role
{{- end }}

{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "restatus.monitoring.metadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}

{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "restatus.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "restatus.labels" . | fromYaml | merge (deepCopy $monitoring.labels) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  # Compact here; the readable source is the chart's files/dashboard.json.
  restatus.json: {{ .Files.Get "files/dashboard.json" | mustFromJson | toRawJson | quote }}
{{- end }}
