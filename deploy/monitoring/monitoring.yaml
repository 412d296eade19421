# Generated from helm/ by `make manifests`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: restatus-dashboard
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
    grafana_dashboard: "1"
data:
  # Compact here; the readable source is the chart's files/dashboard.json.
  restatus.json: "{\"graphTooltip\":1,\"panels\":[{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Proxies being scraped, by version.\",\"fieldConfig\":{\"defaults\":{\"color\":{\"fixedColor\":\"text\",\"mode\":\"fixed\"},\"decimals\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":6,\"x\":0,\"y\":0},\"id\":1,\"options\":{\"textMode\":\"value_and_name\"},\"targets\":[{\"expr\":\"count by (version) (restatus_build_info{command=\\\"proxy\\\", namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"})\",\"instant\":true,\"legendFormat\":\"{{version}}\",\"refId\":\"A\"}],\"title\":\"Sidecars\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"409s that controllers were spared in this time range.\",\"fieldConfig\":{\"defaults\":{\"color\":{\"fixedColor\":\"text\",\"mode\":\"fixed\"},\"decimals\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":6,\"x\":6,\"y\":0},\"id\":2,\"targets\":[{\"expr\":\"sum(increase(restatus_conflicts_total{outcome=\\\"rescued\\\", namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__range]))\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Conflicts rescued\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"409s that controllers still saw in this time range, those under observe included.\",\"fieldConfig\":{\"defaults\":{\"color\":{\"fixedColor\":\"text\",\"mode\":\"fixed\"},\"decimals\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":6,\"x\":12,\"y\":0},\"id\":3,\"targets\":[{\"expr\":\"sum(increase(restatus_conflicts_total{outcome=\\\"returned\\\", namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__range]))\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Conflicts returned\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Time until the first replica's certificate expires.\",\"fieldConfig\":{\"defaults\":{\"color\":{\"fixedColor\":\"text\",\"mode\":\"fixed\"},\"decimals\":0,\"unit\":\"dtdurations\"}},\"gridPos\":{\"h\":4,\"w\":6,\"x\":18,\"y\":0},\"id\":4,\"targets\":[{\"expr\":\"min(restatus_webhook_certificate_expiry_timestamp_seconds) - time()\",\"instant\":true,\"refId\":\"A\"}],\"title\":\"Webhook certificate\",\"type\":\"stat\"},{\"gridPos\":{\"h\":1,\"w\":24,\"x\":0,\"y\":4},\"id\":5,\"title\":\"Conflicts\",\"type\":\"row\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Status PUTs, and those of them that met a 409.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":5},\"id\":6,\"targets\":[{\"expr\":\"sum(rate(restatus_status_writes_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"status writes\",\"refId\":\"A\"},{\"expr\":\"sum by (outcome) (rate(restatus_conflicts_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{outcome}}\",\"refId\":\"B\"}],\"title\":\"Status writes and conflicts\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":5},\"id\":7,\"targets\":[{\"expr\":\"sum by (group, resource, outcome) (rate(restatus_conflicts_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{resource}} {{group}} {{outcome}}\",\"refId\":\"A\"}],\"title\":\"Conflicts by resource\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"What had changed since the controller read the object.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":5},\"id\":8,\"targets\":[{\"expr\":\"sum by (cause) (rate(restatus_conflicts_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{cause}}\",\"refId\":\"A\"}],\"title\":\"Conflicts by cause\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Why the 409 went back to the controller.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":13},\"id\":9,\"targets\":[{\"expr\":\"sum by (reason) (rate(restatus_conflicts_total{outcome=\\\"returned\\\", namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{reason}}\",\"refId\":\"A\"}],\"title\":\"Returned, by reason\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"The mildest strategy that would have rescued the write.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":13},\"id\":10,\"targets\":[{\"expr\":\"sum by (resource, needs) (rate(restatus_conflicts_total{outcome=\\\"returned\\\", namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{resource}}: {{needs}}\",\"refId\":\"A\"}],\"title\":\"Returned, by the strategy needed\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"The 409s that reached the controller for other requests than status PUTs, and those that a fence gave or that a follow-up write got.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":13},\"id\":11,\"targets\":[{\"expr\":\"sum by (resource, verb) (rate(restatus_other_conflicts_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{verb}} {{resource}}\",\"refId\":\"A\"},{\"expr\":\"sum by (resource) (rate(restatus_stale_writes_refused_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"stale write on {{resource}}\",\"refId\":\"B\"},{\"expr\":\"sum by (resource, verb, outcome) (rate(restatus_update_conflicts_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{resource}} {{verb}} conflicts {{outcome}}\",\"refId\":\"C\"}],\"title\":\"Other 409s\",\"type\":\"timeseries\"},{\"gridPos\":{\"h\":1,\"w\":24,\"x\":0,\"y\":21},\"id\":12,\"title\":\"Added time\",\"type\":\"row\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"s\"}},\"gridPos\":{\"h\":8,\"w\":6,\"x\":0,\"y\":22},\"id\":13,\"targets\":[{\"expr\":\"histogram_quantile(0.5, sum by (le) (rate(restatus_rescue_duration_seconds_bucket{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval])))\",\"legendFormat\":\"p50\",\"refId\":\"A\"},{\"expr\":\"histogram_quantile(0.99, sum by (le) (rate(restatus_rescue_duration_seconds_bucket{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval])))\",\"legendFormat\":\"p99\",\"refId\":\"B\"}],\"title\":\"Rescue duration\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":6,\"x\":6,\"y\":22},\"id\":14,\"targets\":[{\"expr\":\"sum(rate(restatus_rescue_attempts_sum{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval])) / sum(rate(restatus_rescue_attempts_count{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"mean\",\"refId\":\"A\"}],\"title\":\"Attempts for each rescue\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"How long a write's response was held for the controller's watches.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"s\"}},\"gridPos\":{\"h\":8,\"w\":6,\"x\":12,\"y\":22},\"id\":15,\"targets\":[{\"expr\":\"histogram_quantile(0.5, sum by (le) (rate(restatus_cache_wait_seconds_bucket{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval])))\",\"legendFormat\":\"p50\",\"refId\":\"A\"},{\"expr\":\"histogram_quantile(0.99, sum by (le) (rate(restatus_cache_wait_seconds_bucket{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval])))\",\"legendFormat\":\"p99\",\"refId\":\"B\"}],\"title\":\"Cache wait\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":6,\"x\":18,\"y\":22},\"id\":16,\"targets\":[{\"expr\":\"sum by (outcome) (rate(restatus_cache_wait_seconds_count{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{outcome}}\",\"refId\":\"A\"},{\"expr\":\"sum(rate(restatus_cache_waits_skipped_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"skipped\",\"refId\":\"B\"}],\"title\":\"Cache waits by outcome\",\"type\":\"timeseries\"},{\"gridPos\":{\"h\":1,\"w\":24,\"x\":0,\"y\":30},\"id\":17,\"title\":\"Health\",\"type\":\"row\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"reqps\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":31},\"id\":18,\"targets\":[{\"expr\":\"sum by (code) (rate(restatus_requests_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{code}}\",\"refId\":\"A\"}],\"title\":\"Requests by code\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Requests that got no answer from the API server.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":31},\"id\":19,\"targets\":[{\"expr\":\"sum by (kind) (rate(restatus_upstream_errors_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{kind}}\",\"refId\":\"A\"}],\"title\":\"Upstream errors\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":31},\"id\":20,\"targets\":[{\"expr\":\"sum by (namespace, pod) (restatus_open_watches{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"})\",\"legendFormat\":\"{{namespace}}/{{pod}}\",\"refId\":\"A\"}],\"title\":\"Open watches\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"In cores.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":39},\"id\":21,\"targets\":[{\"expr\":\"rate(process_cpu_seconds_total{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[$__rate_interval]) and on (job, instance) restatus_build_info{command=\\\"proxy\\\"}\",\"legendFormat\":\"{{namespace}}/{{pod}}\",\"refId\":\"A\"}],\"title\":\"Sidecar CPU\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"bytes\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":39},\"id\":22,\"targets\":[{\"expr\":\"process_resident_memory_bytes{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"} and on (job, instance) restatus_build_info{command=\\\"proxy\\\"}\",\"legendFormat\":\"{{namespace}}/{{pod}}\",\"refId\":\"A\"}],\"title\":\"Sidecar memory\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Pods that the webhook saw, in the whole cluster.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":39},\"id\":23,\"targets\":[{\"expr\":\"sum by (outcome, reason) (increase(restatus_injections_total[$__rate_interval]))\",\"legendFormat\":\"{{outcome}} {{reason}}\",\"refId\":\"A\"}],\"title\":\"Injections\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Sidecars and webhook replicas that Prometheus cannot scrape.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":47},\"id\":24,\"targets\":[{\"expr\":\"count by (restatus_role, namespace, pod) (up{restatus_role=\\\"sidecar\\\", namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"} == 0 or up{restatus_role=\\\"webhook\\\"} == 0)\",\"legendFormat\":\"{{restatus_role}} {{namespace}}/{{pod}}\",\"refId\":\"A\"}],\"title\":\"Targets that are down\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Restarts in the 30 minutes before each point.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":47},\"id\":25,\"targets\":[{\"expr\":\"max by (namespace, pod) (changes(process_start_time_seconds{restatus_role=\\\"sidecar\\\", namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"}[30m])) > 0\",\"legendFormat\":\"{{namespace}}/{{pod}}\",\"refId\":\"A\"}],\"title\":\"Sidecar restarts\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"description\":\"Sidecars by strategy and scope. `restatus status` also shows their rules.\",\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":47},\"id\":26,\"targets\":[{\"expr\":\"count by (strategy, rescue) (restatus_settings_info{namespace=~\\\"$namespace\\\", pod=~\\\"$pod\\\"})\",\"legendFormat\":\"{{strategy}}: {{rescue}}\",\"refId\":\"A\"}],\"title\":\"Settings in force\",\"type\":\"timeseries\"}],\"refresh\":\"1m\",\"schemaVersion\":39,\"tags\":[\"kubernetes\"],\"templating\":{\"list\":[{\"name\":\"datasource\",\"query\":\"prometheus\",\"type\":\"datasource\"},{\"allValue\":\".*\",\"current\":{\"text\":\"All\",\"value\":\"$__all\"},\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"includeAll\":true,\"multi\":true,\"name\":\"namespace\",\"query\":\"label_values(restatus_build_info{command=\\\"proxy\\\"}, namespace)\",\"refresh\":2,\"sort\":1,\"type\":\"query\"},{\"allValue\":\".*\",\"current\":{\"text\":\"All\",\"value\":\"$__all\"},\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${datasource}\"},\"includeAll\":true,\"multi\":true,\"name\":\"pod\",\"query\":\"label_values(restatus_build_info{command=\\\"proxy\\\", namespace=~\\\"$namespace\\\"}, pod)\",\"refresh\":2,\"sort\":1,\"type\":\"query\"}]},\"time\":{\"from\":\"now-6h\",\"to\":\"now\"},\"title\":\"restatus\",\"uid\":\"restatus\"}"
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: restatus
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
spec:
  # The port's name does the selecting, so the webhook and hand-wired sidecars are found too.
  namespaceSelector:
    any: true
  selector: {}
  podMetricsEndpoints:
    - port: restatus-admin
      relabelings:
        # `owner` is the pod's ReplicaSet, StatefulSet or Job, or else the pod itself.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_controller_name, __meta_kubernetes_pod_name]
          regex: ;?([^;]+).*
          targetLabel: owner
        # A target that is down exports nothing, so only its labels can say what it is.
        - action: replace
          replacement: sidecar
          targetLabel: restatus_role
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_label_app_kubernetes_io_component]
          regex: restatus;(webhook)
          targetLabel: restatus_role
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: restatus
  namespace: "restatus-system"
  labels:
    app.kubernetes.io/instance: restatus
    app.kubernetes.io/name: restatus
spec:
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
