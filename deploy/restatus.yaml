# Generated from helm/ by `make manifests`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: restatus-webhook
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: restatus
      app.kubernetes.io/instance: "restatus"
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: restatus-webhook
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: restatus-webhook
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: restatus-webhook
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
rules:
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [restatus-webhook]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: restatus-webhook
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: restatus-webhook
subjects:
  - kind: ServiceAccount
    name: restatus-webhook
    namespace: "restatus-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: restatus-webhook
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [restatus-webhook]
    verbs: [get, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [restatus-webhook]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: restatus-webhook
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: restatus-webhook
subjects:
  - kind: ServiceAccount
    name: restatus-webhook
    namespace: "restatus-system"
---
apiVersion: v1
kind: Service
metadata:
  name: restatus-webhook
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
spec:
  selector:
    app.kubernetes.io/name: restatus
    app.kubernetes.io/instance: "restatus"
    app.kubernetes.io/component: webhook
  ports:
    - name: https
      port: 443
      targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: restatus-webhook
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: restatus
      app.kubernetes.io/instance: "restatus"
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: restatus
        app.kubernetes.io/name: restatus
        restatus.dev/inject: "false"
    spec:
      serviceAccountName: restatus-webhook
      automountServiceAccountToken: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: webhook
              app.kubernetes.io/instance: restatus
              app.kubernetes.io/name: restatus
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: webhook
          image: "restatus:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - webhook
            - --image-pull-policy=IfNotPresent
            - --self-signed=restatus-webhook
          env:
            - name: RESTATUS_IMAGE
              value: "restatus:0.2.0"
            - name: RESTATUS_REQUIRE_LOOKUPS
              value: "true"
            - name: RESTATUS_DEPLOYMENT
              value: restatus-webhook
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
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: restatus-webhook
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: pod.inject.restatus.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: restatus-webhook
        namespace: "restatus-system"
        path: /inject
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
          values: ["kube-system","kube-public","kube-node-lease","restatus-system"]
        - key: restatus.dev/inject
          operator: NotIn
          values: ["true"]
    objectSelector:
      matchExpressions:
        - key: restatus.dev/inject
          operator: In
          values: ["true"]
  - name: namespace.inject.restatus.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: restatus-webhook
        namespace: "restatus-system"
        path: /inject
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
          values: ["kube-system","kube-public","kube-node-lease","restatus-system"]
        - key: restatus.dev/inject
          operator: In
          values: ["true"]
    objectSelector:
      matchExpressions:
        - key: restatus.dev/inject
          operator: NotIn
          values: ["false"]
