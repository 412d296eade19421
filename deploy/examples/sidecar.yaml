# The sidecar wired by hand, with no webhook. It uses the kubeconfig redirect alone, which is enough
# for a controller-runtime controller. `restatus inject` prints the full form.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-operator
spec:
  selector:
    matchLabels:
      app: my-operator
  template:
    metadata:
      labels:
        app: my-operator
    spec:
      serviceAccountName: my-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: restatus
          image: registry.example/restatus:0.2.0
          # A native sidecar: it starts before the controller and stops after it.
          restartPolicy: Always
          args:
            - proxy
            # Rescues nothing yet. Remove it, or add rules, once you have read `restatus report`.
            - --strategy=observe
            - --admin-listen=:17080
            - --state-dir=/var/run/restatus/state/private
            - --publish-dir=/var/run/restatus/published
          ports:
            # `restatus check`, `restatus report` and the PodMonitor look for this name.
            - name: restatus-admin
              containerPort: 17080
          lifecycle:
            # Holds the controller back until the kubeconfig is written and the port is open.
            postStart:
              exec:
                command: [/restatus, wait, --port=17080]
          resources:
            requests:
              cpu: 10m
              memory: 16Mi
            limits:
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
          volumeMounts:
            # This one holds the CA's key. Mount it nowhere else.
            - name: restatus-state
              mountPath: /var/run/restatus/state
            - name: restatus-published
              mountPath: /var/run/restatus/published
      containers:
        - name: manager
          image: registry.example/my-operator:1.0.0
          env:
            - name: KUBECONFIG
              value: /var/run/restatus/published/kubeconfig
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: restatus-published
              mountPath: /var/run/restatus/published
              readOnly: true
      volumes:
        - name: restatus-state
          emptyDir:
            medium: Memory
        - name: restatus-published
          emptyDir:
            medium: Memory
