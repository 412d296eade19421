{{- $selfSigned := eq .Values.certificate.mode "self" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "restatus.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "restatus.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "restatus.selector" . | nindent 8 }}
        restatus.dev/inject: "false"
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "restatus.webhook" . }}
      automountServiceAccountToken: {{ $selfSigned }}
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "restatus.selector" . | nindent 14 }}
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
            {{- if $selfSigned }}
            - --self-signed={{ include "restatus.webhook" . }}
            {{- else }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
          env:
            - name: RESTATUS_IMAGE
              value: {{ include "restatus.image" . | quote }}
          ports:
            - name: https
              containerPort: 9443
            - name: restatus-admin
              containerPort: 17080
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
