{{- /*
The chart makes each Secret empty, and the webhook or cert-manager fills it. So two renderings are
identical, nobody needs the right to create Secrets, and an uninstall takes them along.
*/ -}}
{{- $name := include "restatus.webhook" . -}}
{{- if ne .Values.certificate.mode "secret" -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
type: Opaque
{{- end }}
{{- if eq .Values.certificate.mode "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  issuerRef:
    {{- .Values.certificate.issuerRef | default (dict "kind" "Issuer" "name" $name) | toYaml | nindent 4 }}
{{- if not .Values.certificate.issuerRef }}
{{- /* Under a lasting CA, the old certificate stays trusted while a renewed one reaches the pods. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "restatus.labels" . | nindent 4 }}
type: Opaque
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "restatus.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: restatus webhook CA
  duration: 87600h
  secretName: {{ $name }}-ca
  issuerRef:
    kind: Issuer
    name: {{ $name }}-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "restatus.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
