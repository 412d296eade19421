{{/* The stem of every object's name. It leaves room for a suffix within 63 characters. */}}
{{- define "restatus.name" -}}
{{- $stem := contains "restatus" .Release.Name | ternary .Release.Name (print .Release.Name "-restatus") -}}
{{- $stem | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "restatus.webhook" -}}
{{ include "restatus.name" . }}-webhook
{{- end -}}

{{- define "restatus.labels" -}}
{{- $own := dict "app.kubernetes.io/name" "restatus" "app.kubernetes.io/instance" .Release.Name -}}
{{ merge $own (.Values.commonLabels | default dict) | toYaml }}
{{- end -}}

{{/* A Deployment's selector cannot change, so it has none of the user's labels. */}}
{{- define "restatus.selector" -}}
app.kubernetes.io/name: restatus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: webhook
{{- end -}}

{{/*
The name of the MutatingWebhookConfiguration. In the mode `secret` the chart sets the caBundle, and
Helm 4 refuses to if the webhook or cert-manager has set it before. So a release that changes to that
mode gets a new object, and keeps it while it stays in that mode.
*/}}
{{- define "restatus.configuration" -}}
{{- $name := include "restatus.webhook" . -}}
{{- $successor := print $name "-secret" -}}
{{- $moves := false -}}
{{- if and (eq .Values.certificate.mode "secret") .Release.IsUpgrade -}}
  {{- $version := "admissionregistration.k8s.io/v1" -}}
  {{- $moves = lookup $version "MutatingWebhookConfiguration" "" $successor | empty | not -}}
  {{- range lookup $version "MutatingWebhookConfiguration" "" $name | dig "metadata" "managedFields" list -}}
    {{- $fields := toJson .fieldsV1 -}}
    {{- /* Whoever installed the object also owns its rules. */ -}}
    {{- if and (contains "f:caBundle" $fields) (not (contains "f:rules" $fields)) -}}
      {{- $moves = true -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{ $moves | ternary $successor $name }}
{{- end -}}

{{/* Whether the webhook reads namespaces. `helm upgrade --reuse-values` leaves a new value out. */}}
{{- define "restatus.lookups" -}}
{{ if ne (toString .Values.lookups) "false" }}true{{ end }}
{{- end -}}

{{/* The metadata of the webhook's namespaced objects. */}}
{{- define "restatus.metadata" -}}
name: {{ include "restatus.webhook" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "restatus.labels" . | nindent 2 }}
{{- end -}}

{{- define "restatus.image" -}}
{{- $repository := required "set image.repository to the image that `make image` builds" .Values.image.repository -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ include "restatus.text" $tag }}
{{- end -}}
{{- end -}}

{{/* A value as text. Helm would print a long number with an exponent. */}}
{{- define "restatus.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end -}}
