# The image of the webhook and of every sidecar. `make image` builds it.
image:
  # Required. The packaged chart of a release has it filled in.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:...; it takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. They must exist in the release's namespace and in each injected pod's.
  pullSecrets: []

sidecar:
  # Values for pods that lack the annotation restatus.dev/KEY, as their namespace does too.
  # For example: {strategy: observe}.
  defaults: {}

# Pods here are never injected, nor those in kube-system, kube-public, kube-node-lease and the
# release's own namespace.
excludeNamespaces: []

# The webhook reads each pod's namespace and its LimitRanges. With false it needs no rights and no
# route to the API server for that, but ignores the namespace's annotations and LimitRanges.
lookups: true

# Labels on every object of this chart.
commonLabels: {}

# Annotations on the MutatingWebhookConfiguration.
webhookAnnotations:
  # AKS would otherwise take over the namespaceSelector, and each upgrade with Helm 4 would fail.
  # To let it, set this to "false".
  admissions.enforcer/disabled: "true"

certificate:
  # self: the webhook issues and renews its own.
  # cert-manager: cert-manager does.
  # secret: you do, in the Secret secretName.
  mode: self
  # For cert-manager: an issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: internal}.
  # If empty, the chart makes a CA.
  issuerRef: {}
  # For secret: a Secret with tls.crt and tls.key, and the PEM of the CA that signed it.
  secretName: ""
  caBundle: ""

# The rest is about the webhook's own pods.
replicas: 2
resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 256Mi
# text or json.
logFormat: text
podAnnotations: {}
podLabels: {}
podSecurityContext: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, the pods prefer different nodes. An entry without a labelSelector gets the webhook's.
topologySpreadConstraints: []
# For a control plane that cannot reach pod addresses. Both ports are then opened on the node.
hostNetwork: false
ports:
  https: 9443
  admin: 17080

monitoring:
  # A PodMonitor for every sidecar and the webhook. It needs the Prometheus Operator, as the alerts do.
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels on these three, for your Prometheus or Grafana to select them by.
  labels: {}
