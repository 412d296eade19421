groups:
  - name: restatus
    rules:
      # Under `observe` every conflict is returned on purpose. The second condition spares quiet controllers.
      - alert: RestatusManyReturnedConflicts
        expr: |
          sum by (namespace, pod, group, resource) (rate(restatus_conflicts_total{outcome="returned", reason!="observe"}[10m]))
            / sum by (namespace, pod, group, resource) (rate(restatus_status_writes_total[10m])) > 0.1
          and
          sum by (namespace, pod, group, resource) (increase(restatus_conflicts_total{outcome="returned", reason!="observe"}[10m])) > 20
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A controller still sees many status conflicts.
          description: >-
            {{ $value | humanizePercentage }} of the status writes to {{ $labels.resource }} end in a 409.
            Run `restatus report {{ $labels.pod }} -n {{ $labels.namespace }}` for the cause and a rule that helps.

      # One burst, as from an API server restart, leaves the range before `for` is over.
      - alert: RestatusUpstreamErrors
        expr: sum by (namespace, pod, kind) (increase(restatus_upstream_errors_total[5m])) > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A sidecar keeps failing to reach the API server.
          description: >-
            Requests from {{ $labels.namespace }}/{{ $labels.pod }} fail with errors of the kind {{ $labels.kind }}.
            The sidecar's log has the cause.

      # By owner, because a replica that is not the leader writes nothing.
      - alert: RestatusBypassed
        expr: |
          count by (namespace, owner) (restatus_build_info{command="proxy"})
          unless
          sum by (namespace, owner) (max_over_time(restatus_status_writes_total[1d])) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: A workload has the sidecar, but no status write passes through it.
          description: >-
            {{ $labels.namespace }}/{{ $labels.owner }} is idle, only patches, or reaches the API server by another way.
            Run `restatus check -n {{ $labels.namespace }}`.

      - alert: RestatusInjectionSkipped
        expr: sum by (namespace, reason) (increase(restatus_injections_total{outcome="skipped"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: A pod asked for the sidecar and started without it.
          description: >-
            The webhook skipped a pod in the last hour, for the reason {{ $labels.reason }}.
            `restatus check` names the pod.

      - alert: RestatusWebhookCertificateExpiring
        expr: min by (namespace) (restatus_webhook_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The webhook's certificate has less than 14 days left.
          description: >-
            It was not renewed in {{ $labels.namespace }}. Once it has expired, new pods start without the sidecar.

      # All of the controller's requests pass through its sidecar.
      - alert: RestatusSidecarDown
        expr: max by (namespace, pod) (up{restatus_role="sidecar"}) == 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: A sidecar is down, or Prometheus cannot reach it.
          description: >-
            While the sidecar of {{ $labels.namespace }}/{{ $labels.pod }} is down, its controller cannot reach the API server.
            Run `kubectl describe pod {{ $labels.pod }} -n {{ $labels.namespace }}`.

      # A sidecar never ends by itself, so even one restart has a cause that is worth knowing.
      - alert: RestatusSidecarRestarting
        expr: max by (namespace, pod) (changes(process_start_time_seconds{restatus_role="sidecar"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A sidecar has restarted in the last 30 minutes.
          description: >-
            Restarts of the sidecar of {{ $labels.namespace }}/{{ $labels.pod }}: {{ $value }}.
            Run `kubectl describe pod {{ $labels.pod }} -n {{ $labels.namespace }}` for the reason.

      # A webhook with no pods has no targets, so the first line remembers that there was one.
      - alert: RestatusWebhookDown
        expr: |
          count by (namespace) (count_over_time(up{restatus_role="webhook"}[1d]))
          unless
          max by (namespace) (up{restatus_role="webhook"}) == 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: No replica of the webhook is up, so labelled pods start without the sidecar.
          description: Run `kubectl describe deployment -l app.kubernetes.io/name=restatus -n {{ $labels.namespace }}`.

      # The API server makes this series at its first failure, which increase() cannot see.
      - alert: RestatusInjectionMissed
        expr: |
          count(
            increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]inject[.]restatus[.]dev"}[1h]) > 0
            or
            (
              apiserver_admission_webhook_fail_open_count{name=~".+[.]inject[.]restatus[.]dev"}
              unless
              last_over_time(apiserver_admission_webhook_fail_open_count[1h] offset 1h)
            )
            and on (job, instance) up offset 1h == 1
          )
        labels:
          severity: warning
        annotations:
          summary: A labelled pod started without the sidecar, because the API server could not call the webhook.
          description: That happened in the last hour. `restatus check` tests the webhook, and names the pods to restart.
