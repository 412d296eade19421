{{/* The stem of every object's name. It leaves room for a suffix within 63 characters. */}}
{{- define "restatus.name" -}}
{{- $stem := contains "restatus" .Release.Name | ternary .Release.Name (print .Release.Name "-restatus") -}}
{{- $stem | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "restatus.webhook" -}}
{{ include "restatus.name" . }}-webhook
{{- end -}}

{{- define "restatus.labels" -}}
app.kubernetes.io/name: restatus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "restatus.selector" -}}
{{ include "restatus.labels" . }}
app.kubernetes.io/component: webhook
{{- end -}}

{{/* The metadata of the webhook's namespaced objects. */}}
{{- define "restatus.metadata" -}}
name: {{ include "restatus.webhook" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "restatus.labels" . | nindent 2 }}
{{- end -}}

{{- define "restatus.image" -}}
{{- $repository := required "set image.repository to an image built from the Dockerfile" .Values.image.repository -}}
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
