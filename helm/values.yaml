# The image of the webhook and of every sidecar. Build it from the Dockerfile.
image:
  # Required.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:...; it takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. They must exist in the release's namespace and in each injected pod's.
  pullSecrets: []

sidecar:
  # Values for pods that lack the annotation restatus.dev/KEY, such as {strategy: observe}.
  defaults: {}

# Pods here are never injected, nor those in kube-system, kube-public, kube-node-lease and the
# release's own namespace.
excludeNamespaces: []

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
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []

monitoring:
  # A PodMonitor for every sidecar and the webhook. It needs the Prometheus Operator, as the alerts do.
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels on these three, for your Prometheus or Grafana to select them by.
  labels: {}
