---
# Source: operator/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
---
# Source: operator/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  labels:
    app: operator
spec:
  selector:
    matchLabels:
      app: operator
  template:
    metadata:
      labels:
        app: operator
        restatus.dev/injected: "true"
    spec:
      serviceAccountName: operator
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: manager
        image: registry.example/operator:1.0
        args:
        - --leader-elect
        env:
        - name: KUBERNETES_SERVICE_HOST
          value: "127.0.0.1"
        - name: KUBERNETES_SERVICE_PORT
          value: "17443"
        - name: KUBECONFIG
          value: /var/run/restatus/published/kubeconfig
        resources:
          limits:
            cpu: 0.5
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: certs
          mountPath: /certs
        - name: restatus-published
          mountPath: /var/run/restatus/published
          readOnly: true
        - name: restatus-token
          mountPath: /var/run/restatus/token
          readOnly: true
        - name: restatus-published
          mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          readOnly: true
          subPath: serviceaccount
      volumes:
      - name: certs
        secret:
          secretName: certs
          defaultMode: 420
      - name: restatus-state
        emptyDir:
          medium: Memory
      - name: restatus-published
        emptyDir:
          medium: Memory
      - name: restatus-token
        projected:
          sources:
          - serviceAccountToken:
              path: token
              expirationSeconds: 3607
          - configMap:
              name: kube-root-ca.crt
              items:
              - key: ca.crt
                path: ca.crt
          - downwardAPI:
              items:
              - path: namespace
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
          - configMap:
              name: openshift-service-ca.crt
              items:
              - key: service-ca.crt
                path: service-ca.crt
              optional: true
      initContainers:
      - name: restatus
        image: registry.example/restatus:0.1.0
        restartPolicy: Always
        args:
        - proxy
        - --listen=127.0.0.1:17443
        - --admin-listen=:17080
        - --state-dir=/var/run/restatus/state/private
        - --publish-dir=/var/run/restatus/published
        - --service-account-dir=/var/run/restatus/token
        ports:
        - name: restatus-admin
          containerPort: 17080
        lifecycle:
          postStart:
            exec:
              command:
              - /restatus
              - wait
              - --port=17080
              - --automounted=/var/run/secrets/kubernetes.io/serviceaccount/token
        livenessProbe:
          httpGet:
            path: /healthz
            port: 17080
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 250m
            memory: 128Mi
          limits:
            cpu: 250m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          seccompProfile:
            type: RuntimeDefault
          runAsNonRoot: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: restatus-state
          mountPath: /var/run/restatus/state
        - name: restatus-published
          mountPath: /var/run/restatus/published
        - name: restatus-token
          mountPath: /var/run/restatus/token
          readOnly: true
---
# Source: operator/templates/cleanup.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: cleanup
spec:
  schedule: "*/5 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: cleanup
            image: registry.example/operator:1.0
            command:
            - sh
            - -c
            - |
              echo "tidying café"
              exec cleanup
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
              runAsNonRoot: true
              seccompProfile:
                type: RuntimeDefault
            volumeMounts:
            - name: restatus-published
              mountPath: /var/run/restatus/published
              readOnly: true
            - name: restatus-token
              mountPath: /var/run/restatus/token
              readOnly: true
            - name: restatus-published
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
              subPath: serviceaccount
            env:
            - name: KUBERNETES_SERVICE_HOST
              value: "127.0.0.1"
            - name: KUBERNETES_SERVICE_PORT
              value: "17443"
            - name: KUBECONFIG
              value: /var/run/restatus/published/kubeconfig
          initContainers:
          - name: restatus
            image: registry.example/restatus:0.1.0
            restartPolicy: Always
            args:
            - proxy
            - --listen=127.0.0.1:17443
            - --admin-listen=:17080
            - --state-dir=/var/run/restatus/state/private
            - --publish-dir=/var/run/restatus/published
            - --service-account-dir=/var/run/restatus/token
            ports:
            - name: restatus-admin
              containerPort: 17080
            lifecycle:
              postStart:
                exec:
                  command:
                  - /restatus
                  - wait
                  - --port=17080
                  - --automounted=/var/run/secrets/kubernetes.io/serviceaccount/token
            livenessProbe:
              httpGet:
                path: /healthz
                port: 17080
              timeoutSeconds: 5
            resources:
              requests:
                cpu: 10m
                memory: 16Mi
              limits:
                memory: 128Mi
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
              readOnlyRootFilesystem: true
              seccompProfile:
                type: RuntimeDefault
              runAsNonRoot: true
            terminationMessagePolicy: FallbackToLogsOnError
            volumeMounts:
            - name: restatus-state
              mountPath: /var/run/restatus/state
            - name: restatus-published
              mountPath: /var/run/restatus/published
            - name: restatus-token
              mountPath: /var/run/restatus/token
              readOnly: true
          volumes:
          - name: restatus-state
            emptyDir:
              medium: Memory
          - name: restatus-published
            emptyDir:
              medium: Memory
          - name: restatus-token
            projected:
              sources:
              - serviceAccountToken:
                  path: token
                  expirationSeconds: 3607
              - configMap:
                  name: kube-root-ca.crt
                  items:
                  - key: ca.crt
                    path: ca.crt
              - downwardAPI:
                  items:
                  - path: namespace
                    fieldRef:
                      apiVersion: v1
                      fieldPath: metadata.namespace
              - configMap:
                  name: openshift-service-ca.crt
                  items:
                  - key: service-ca.crt
                    path: service-ca.crt
                  optional: true
        metadata:
          labels:
            restatus.dev/injected: "true"
