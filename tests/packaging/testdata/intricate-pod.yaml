# A pod whose injection adds, replaces and removes entries in the middle of lists.
metadata:
  annotations:
    restatus.dev/kubeconfigs: /etc/remote/config
    restatus.dev/skipped: copied from another pod
spec:
  automountServiceAccountToken: false
  initContainers:
    - {name: migrate, image: registry.example/operator:1}
  containers:
    - env:
        - {name: KUBERNETES_SERVICE_PORT, value: "6443"}
        - {name: NO_PROXY, valueFrom: {configMapKeyRef: {name: proxy, key: except}}}
        - {name: KUBERNETES_SERVICE_HOST, value: api.example}
        - {name: HTTPS_PROXY, value: "http://proxy.example:3128"}
        - {name: no_proxy, value: .example}
      volumeMounts:
        - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
        - {name: remote, mountPath: /etc/remote}
  volumes:
    - name: remote
      secret: {secretName: remote}
    - name: token
      projected:
        defaultMode: 0444
        sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt}
