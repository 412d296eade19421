{{- $selfSigned := eq .Values.certificate.mode "self" -}}
{{- $lookups := include "restatus.lookups" . -}}
{{- $selector := include "restatus.selector" . | fromYaml -}}
{{- $ports := merge (.Values.ports | default dict | deepCopy) (dict "https" 9443 "admin" 17080) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  {{- /* A new pod cannot start beside an old one that holds the node's ports. */}}
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "restatus.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict "restatus.dev/inject" "false") $selector (.Values.podLabels | default dict) (.Values.commonLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "restatus.webhook" . }}
      automountServiceAccountToken: {{ or $selfSigned (not (empty $lookups)) }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      enableServiceLinks: false
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector:
        {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- $byNode := dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints | default (list $byNode) }}
        {{- set (deepCopy .) "labelSelector" (.labelSelector | default (dict "matchLabels" $selector)) | list | toYaml | nindent 8 }}
        {{- end }}
      containers:
        - name: webhook
          image: {{ include "restatus.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - webhook
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --image-pull-secret={{ . }}
            {{- end }}
            {{- range $key, $value := .Values.sidecar.defaults }}
            - {{ include "restatus.text" $value | replace "," " " | printf "--default=%s=%s" $key | quote }}
            {{- end }}
            {{- if ne (toString $ports.https) "9443" }}
            - --listen=:{{ $ports.https }}
            {{- end }}
            {{- if ne (toString $ports.admin) "17080" }}
            - --admin-listen=:{{ $ports.admin }}
            {{- end }}
            {{- if eq (toString .Values.logFormat) "json" }}
            - --log-format=json
            {{- end }}
            {{- if $selfSigned }}
            - --self-signed={{ include "restatus.webhook" . }}
            {{- else }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
          env:
            - name: RESTATUS_IMAGE
              value: {{ include "restatus.image" . | quote }}
            {{- /* These are variables because an older image would refuse them as flags. */}}
            {{- if $lookups }}
            - name: RESTATUS_REQUIRE_LOOKUPS
              value: "true"
            - name: RESTATUS_DEPLOYMENT
              value: {{ include "restatus.webhook" . }}
            {{- else }}
            - name: RESTATUS_NO_LOOKUPS
              value: "true"
            {{- end }}
          ports:
            - name: https
              containerPort: {{ $ports.https }}
            - name: restatus-admin
              containerPort: {{ $ports.admin }}
          startupProbe:
            httpGet:
              path: /readyz
              port: restatus-admin
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet:
              path: /readyz
              port: restatus-admin
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: restatus-admin
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if not $selfSigned }}
          volumeMounts:
            - name: tls
              mountPath: /tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            {{- if eq .Values.certificate.mode "secret" }}
            secretName: {{ required "certificate.mode=secret needs certificate.secretName" .Values.certificate.secretName | quote }}
            {{- else }}
            secretName: {{ include "restatus.webhook" . }}
            {{- end }}
            # With its keys named, the pod waits for the Secret to be filled.
            items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
      {{- end }}
