{{- $name := include "restatus.webhook" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- $selfSigned := eq .Values.certificate.mode "self" }}
{{- $lookups := include "restatus.lookups" . }}
{{- if or $selfSigned $lookups }}
{{- range $kind := list "Role" "ClusterRole" }}
{{- $isLocal := eq $kind "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if $isLocal }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "restatus.labels" $ | nindent 4 }}
rules:
  {{- if $selfSigned }}
  - apiGroups: [{{ $isLocal | ternary "" "admissionregistration.k8s.io" | quote }}]
    resources: [{{ $isLocal | ternary "secrets" "mutatingwebhookconfigurations" }}]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  {{- end }}
  {{- if and $lookups $isLocal }}
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ $name }}]
    verbs: [get]
  {{- else if $lookups }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if $isLocal }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "restatus.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
