# For `promtool test rules`. A series that no expected alert names is one that must not fire.
rule_files:
  - ../../../helm/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: returned conflicts fire when they are many, a large share, and not on purpose
    interval: 1m
    input_series:
      - {series: 'restatus_status_writes_total{namespace="a", pod="suffering", group="x.dev", resource="releases"}', values: 0+40x60}
      - {series: 'restatus_conflicts_total{namespace="a", pod="suffering", group="x.dev", resource="releases", outcome="returned", reason="collision"}', values: 0+4x60}
      - {series: 'restatus_conflicts_total{namespace="a", pod="suffering", group="x.dev", resource="releases", outcome="returned", reason="state_changed"}', values: 0+6x60}
      - {series: 'restatus_status_writes_total{namespace="a", pod="observing", resource="pods"}', values: 0+40x60}
      - {series: 'restatus_conflicts_total{namespace="a", pod="observing", resource="pods", outcome="returned", reason="observe"}', values: 0+20x60}
      - {series: 'restatus_status_writes_total{namespace="a", pod="rescued", resource="pods"}', values: 0+40x60}
      - {series: 'restatus_conflicts_total{namespace="a", pod="rescued", resource="pods", outcome="rescued", reason="none"}', values: 0+20x60}
      - {series: 'restatus_status_writes_total{namespace="a", pod="busy", resource="pods"}', values: 0+1000x60}
      - {series: 'restatus_conflicts_total{namespace="a", pod="busy", resource="pods", outcome="returned", reason="collision"}', values: 0+20x60}
      - {series: 'restatus_status_writes_total{namespace="a", pod="quiet", resource="pods"}', values: 0+2x60}
      - {series: 'restatus_conflicts_total{namespace="a", pod="quiet", resource="pods", outcome="returned", reason="collision"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: RestatusManyReturnedConflicts, eval_time: 14m}
      - alertname: RestatusManyReturnedConflicts
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, pod: suffering, group: x.dev, resource: releases}
            exp_annotations:
              summary: A controller still sees many status conflicts.
              description: >-
                25% of the status writes to releases end in a 409.
                Run `restatus report suffering -n a` for the cause and a rule that helps.

  - name: upstream errors fire when they go on, and not for one burst
    interval: 1m
    input_series:
      - {series: 'restatus_upstream_errors_total{namespace="a", pod="cut-off", kind="connect"}', values: 0+5x30}
      - {series: 'restatus_upstream_errors_total{namespace="a", pod="burst", kind="connect"}', values: 0 0 500+0x30}
      - {series: 'restatus_upstream_errors_total{namespace="a", pod="trickle", kind="connect"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: RestatusUpstreamErrors, eval_time: 5m}
      - alertname: RestatusUpstreamErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, pod: cut-off, kind: connect}
            exp_annotations:
              summary: A sidecar keeps failing to reach the API server.
              description: Requests from a/cut-off fail with errors of the kind connect. The sidecar's log has the cause.

  - name: a bypassed workload fires, but not a standby replica, a restarted sidecar or the webhook
    interval: 1m
    input_series:
      - {series: 'restatus_build_info{namespace="a", owner="bypassed", pod="b1", command="proxy"}', values: 1+0x120}
      - {series: 'restatus_build_info{namespace="a", owner="elected", pod="leader", command="proxy"}', values: 1+0x120}
      - {series: 'restatus_build_info{namespace="a", owner="elected", pod="standby", command="proxy"}', values: 1+0x120}
      - {series: 'restatus_status_writes_total{namespace="a", owner="elected", pod="leader"}', values: 3+0x120}
      - {series: 'restatus_build_info{namespace="a", owner="restarted", pod="r1", command="proxy"}', values: 1+0x120}
      - {series: 'restatus_status_writes_total{namespace="a", owner="restarted", pod="r1"}', values: 3 3 stale}
      - {series: 'restatus_build_info{namespace="restatus-system", owner="webhook", pod="w1", command="webhook"}', values: 1+0x120}
    alert_rule_test:
      - {alertname: RestatusBypassed, eval_time: 50m}
      - alertname: RestatusBypassed
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: info, namespace: a, owner: bypassed}
            exp_annotations:
              summary: A workload has the sidecar, but no status write passes through it.
              description: a/bypassed is idle, only patches, or reaches the API server by another way. Run `restatus check -n a`.

  - name: one skipped pod fires for an hour
    interval: 1m
    input_series:
      - {series: 'restatus_injections_total{namespace="restatus-system", outcome="skipped", reason="no_token"}', values: 0+0x9 1+0x90}
      - {series: 'restatus_injections_total{namespace="restatus-system", outcome="skipped", reason="windows"}', values: 0+0x100}
      - {series: 'restatus_injections_total{namespace="restatus-system", outcome="injected", reason="none"}', values: 0+1x100}
    alert_rule_test:
      - {alertname: RestatusInjectionSkipped, eval_time: 9m}
      - alertname: RestatusInjectionSkipped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: restatus-system, reason: no_token}
            exp_annotations:
              summary: A pod asked for the sidecar and started without it.
              description: The webhook skipped a pod in the last hour, for the reason no_token. `restatus check` names the pod.
      - {alertname: RestatusInjectionSkipped, eval_time: 75m}

  - name: the replica with the oldest certificate decides
    interval: 1m
    input_series:
      # 14 days and one hour from the start, and a year.
      - {series: 'restatus_webhook_certificate_expiry_timestamp_seconds{namespace="restatus-system", pod="old"}', values: 1213200+0x90}
      - {series: 'restatus_webhook_certificate_expiry_timestamp_seconds{namespace="restatus-system", pod="new"}', values: 31536000+0x90}
    alert_rule_test:
      - {alertname: RestatusWebhookCertificateExpiring, eval_time: 70m}
      - alertname: RestatusWebhookCertificateExpiring
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: restatus-system}
            exp_annotations:
              summary: The webhook's certificate has less than 14 days left.
              description: It was not renewed in restatus-system. Once it has expired, new pods start without the sidecar.

  - name: a sidecar that stays down fires, but not one that is starting, the webhook, or someone else's target
    interval: 1m
    input_series:
      - {series: 'up{namespace="a", pod="down", restatus_role="sidecar"}', values: 1+0x4 0+0x20}
      - {series: 'up{namespace="a", pod="starting", restatus_role="sidecar"}', values: _x7 0 0 1+0x20}
      - {series: 'up{namespace="a", pod="webhook", restatus_role="webhook"}', values: 0+0x20}
      - {series: 'up{namespace="a", pod="other"}', values: 0+0x20}
    alert_rule_test:
      - {alertname: RestatusSidecarDown, eval_time: 7m}
      - alertname: RestatusSidecarDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, pod: down}
            exp_annotations:
              summary: A sidecar is down, or Prometheus cannot reach it.
              description: >-
                While the sidecar of a/down is down, its controller cannot reach the API server.
                Run `kubectl describe pod down -n a`.

  - name: a restart fires for half an hour, but not a new pod of the same name or the controller's own restart
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{namespace="a", pod="killed", restatus_role="sidecar"}', values: 1+0x4 300 stale 420+0x60}
      - {series: 'process_start_time_seconds{namespace="a", pod="set-0", instance="old", restatus_role="sidecar"}', values: 1+0x4 stale}
      - {series: 'process_start_time_seconds{namespace="a", pod="set-0", instance="new", restatus_role="sidecar"}', values: _x5 300+0x60}
      - {series: 'process_start_time_seconds{namespace="a", pod="controller"}', values: 1+60x60}
    alert_rule_test:
      - {alertname: RestatusSidecarRestarting, eval_time: 4m}
      - alertname: RestatusSidecarRestarting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, pod: killed}
            exp_annotations:
              summary: A sidecar has restarted in the last 30 minutes.
              description: "Restarts of the sidecar of a/killed: 2. Run `kubectl describe pod killed -n a` for the reason."
      - {alertname: RestatusSidecarRestarting, eval_time: 40m}

  - name: a webhook fires when all replicas are down or gone, and not while one is up
    interval: 1m
    input_series:
      - {series: 'up{namespace="crashing", pod="a", restatus_role="webhook"}', values: 1+0x4 0+0x20}
      - {series: 'up{namespace="scaled-to-zero", pod="a", restatus_role="webhook"}', values: 1+0x4 stale}
      - {series: 'up{namespace="degraded", pod="a", restatus_role="webhook"}', values: 0+0x20}
      - {series: 'up{namespace="degraded", pod="b", restatus_role="webhook"}', values: 1+0x20}
    alert_rule_test:
      - {alertname: RestatusWebhookDown, eval_time: 7m}
      - alertname: RestatusWebhookDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: crashing}
            exp_annotations:
              summary: No replica of the webhook is up, so labelled pods start without the sidecar.
              description: Run `kubectl describe deployment -l app.kubernetes.io/name=restatus -n crashing`.
          - exp_labels: {severity: warning, namespace: scaled-to-zero}
            exp_annotations:
              summary: No replica of the webhook is up, so labelled pods start without the sidecar.
              description: Run `kubectl describe deployment -l app.kubernetes.io/name=restatus -n scaled-to-zero`.

  - name: the first missed pod fires and so does a later one, but not an old count or another webhook's
    interval: 1m
    input_series:
      - {series: 'up{job="apiserver", instance="a"}', values: 1+0x300}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver", instance="a", name="pod.inject.restatus.dev"}', values: _x100 1+0x99 2+0x100}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver", instance="a", name="namespace.inject.restatus.dev"}', values: 7+0x300}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver", instance="a", name="sidecar-injector.istio.io"}', values: 0+1x300}
    alert_rule_test:
      - {alertname: RestatusInjectionMissed, eval_time: 10m}
      - {alertname: RestatusInjectionMissed, eval_time: 99m}
      - alertname: RestatusInjectionMissed
        eval_time: 101m
        exp_alerts: &missed
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A labelled pod started without the sidecar, because the API server could not call the webhook.
              description: That happened in the last hour. `restatus check` tests the webhook, and names the pods to restart.
      - {alertname: RestatusInjectionMissed, eval_time: 170m}
      - {alertname: RestatusInjectionMissed, eval_time: 205m, exp_alerts: *missed}
