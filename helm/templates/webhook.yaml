{{- $name := include "restatus.webhook" . -}}
{{- $excluded := concat (list "kube-system" "kube-public" "kube-node-lease" .Release.Namespace) .Values.excludeNamespaces | uniq -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "restatus.configuration" . }}
  labels:
    {{- include "restatus.labels" . | nindent 4 }}
  {{- /* `helm upgrade --reuse-values` from 0.1 leaves the default out, so it is repeated here. */}}
  {{- $annotations := merge (.Values.webhookAnnotations | default dict | deepCopy) (dict "admissions.enforcer/disabled" "true") }}
  {{- if eq .Values.certificate.mode "cert-manager" }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print .Release.Namespace "/" $name) }}
  {{- end }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
webhooks:
  {{- /* Selectors cannot say "or", so each place for the label has an entry. No pod matches both. */}}
  {{- range $labelled := list "pod" "namespace" }}
  {{- $byPod := eq $labelled "pod" }}
  - name: {{ $labelled }}.inject.restatus.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: /inject
      {{- if eq $.Values.certificate.mode "secret" }}
      caBundle: {{ required "certificate.mode=secret needs certificate.caBundle" $.Values.certificate.caBundle | b64enc }}
      {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ toJson $excluded }}
        - key: restatus.dev/inject
          operator: {{ $byPod | ternary "NotIn" "In" }}
          values: ["true"]
    objectSelector:
      matchExpressions:
        - key: restatus.dev/inject
          operator: {{ $byPod | ternary "In" "NotIn" }}
          values: [{{ $byPod | quote }}]
  {{- end }}
