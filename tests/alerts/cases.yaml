# For `promtool test rules`. Each case has two replicas, and goes wrong after 20 minutes. The alert must be quiet before
# that, and fire once after it, whatever the other replica says.
rule_files: [../../deploy/chart/files/alerts.yaml]
tests:
  - name: NoServerReady
    interval: 1m
    input_series:
      - {series: 'kindling_ready{role="server",pod="a"}', values: 0x80}
      - {series: 'kindling_ready{role="server",pod="b"}', values: 1x20 0x60}
    alert_rule_test: [{alertname: KindlingNoServerReady, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingNoServerReady", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: NoLeader
    interval: 1m
    input_series:
      - {series: 'kindling_leader{pod="a"}', values: 1x80}
      - {series: 'kindling_leader{pod="b"}', values: 0x80}
      - {series: 'kindling_ready{role="controller",pod="a"}', values: 1x20 0x60}
      - {series: 'kindling_ready{role="controller",pod="b"}', values: 1x80}
    alert_rule_test: [{alertname: KindlingNoLeader, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingNoLeader", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: ReplicaNotReady
    interval: 1m
    input_series:
      - {series: 'kindling_ready{role="server",pod="a"}', values: 1x80}
      - {series: 'kindling_ready{role="server",pod="b"}', values: 0x5 1x15 0x60}
    alert_rule_test: [{alertname: KindlingReplicaNotReady, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingReplicaNotReady", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: MachinesHeld
    interval: 1m
    input_series:
      - {series: 'kindling_held{resource="hardware.tinkerbell.org",cause="denied"}', values: 1x80}
      - {series: 'kindling_held{resource="hardware.tinkerbell.org",cause="failing"}', values: _x20 1x60}
      - {series: 'kindling_held{resource="bootconfigs.kindling.dev",cause="denied"}', values: _x20 1x60}
    alert_rule_test: [{alertname: KindlingMachinesHeld, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingMachinesHeld", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 2}]
  - name: CertificateInvalid
    interval: 1m
    input_series:
      - {series: 'kindling_unmet_conditions{condition="CertificateValid",pod="a"}', values: 0x20 3x20 stale}
      - {series: 'kindling_unmet_conditions{condition="CertificateValid",pod="b"}', values: 0x20 3x60}
    alert_rule_test: [{alertname: KindlingCertificateInvalid, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingCertificateInvalid", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: ConfigInvalid
    interval: 1m
    input_series:
      - {series: 'kindling_unmet_conditions{condition="ConfigValid",pod="a"}', values: 0x20 3x20 stale}
      - {series: 'kindling_unmet_conditions{condition="ConfigValid",pod="b"}', values: 0x20 3x60}
    alert_rule_test: [{alertname: KindlingConfigInvalid, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingConfigInvalid", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: SecretsNotReady
    interval: 1m
    input_series:
      - {series: 'kindling_unmet_conditions{condition="Ready",pod="a"}', values: 0x20 3x20 stale}
      - {series: 'kindling_unmet_conditions{condition="Ready",pod="b"}', values: 0x20 3x60}
    alert_rule_test: [{alertname: KindlingSecretsNotReady, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingSecretsNotReady", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: MachinesStalled
    interval: 1m
    input_series:
      - {series: 'kindling_stalled_machines{reason="NeverFetched",pod="a"}', values: 0x20 3x20 stale}
      - {series: 'kindling_stalled_machines{reason="NeverFetched",pod="b"}', values: 0x20 3x60}
    alert_rule_test: [{alertname: KindlingMachinesStalled, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingMachinesStalled", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: PointersStranded
    interval: 1m
    input_series:
      - {series: 'kindling_stale_pointers{state="stranded",pod="a"}', values: 0x20 3x20 stale}
      - {series: 'kindling_stale_pointers{state="stranded",pod="b"}', values: 0x20 3x60}
      - {series: 'kindling_stale_pointers{state="linked",pod="a"}', values: 9x80}
    alert_rule_test: [{alertname: KindlingPointersStranded, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingPointersStranded", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: RenderErrors
    interval: 1m
    input_series:
      - {series: 'kindling_fetches_total{result="render_error",spec="3.2.0",pod="a"}', values: 7x80}
      - {series: 'kindling_fetches_total{result="render_error",spec="3.2.0",pod="b"}', values: 7x20 8+1x60}
    alert_rule_test: [{alertname: KindlingRenderErrors, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingRenderErrors", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: EndedTokenUsed
    interval: 1m
    input_series:
      - {series: 'kindling_fetches_total{result="token_ended",spec="none",pod="a"}', values: 7x80}
      - {series: 'kindling_fetches_total{result="token_ended",spec="none",pod="b"}', values: 7x20 8+1x60}
    alert_rule_test: [{alertname: KindlingEndedTokenUsed, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingEndedTokenUsed", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: ClientsRejectCertificate
    interval: 1m
    input_series:
      - {series: 'kindling_tls_handshake_failures_total{cause="bad_certificate",pod="a"}', values: 7x80}
      - {series: 'kindling_tls_handshake_failures_total{cause="bad_certificate",pod="b"}', values: 7x20 8+1x60}
      - {series: 'kindling_tls_handshake_failures_total{cause="not_tls",pod="a"}', values: 0+9x80}
    alert_rule_test: [{alertname: KindlingClientsRejectCertificate, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingClientsRejectCertificate", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: WritesFailing
    interval: 1m
    input_series:
      - {series: 'kindling_failed_writes_total{pod="a"}', values: 7x80}
      - {series: 'kindling_failed_writes_total{pod="b"}', values: 7x20 8+1x60}
    alert_rule_test: [{alertname: KindlingWritesFailing, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingWritesFailing", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: ServingCertificateExpiring
    interval: 1m
    input_series:
      - {series: 'kindling_serving_certificate_expiry_timestamp_seconds{pod="a"}', values: 31536000x80}
      - {series: 'kindling_serving_certificate_expiry_timestamp_seconds{pod="b"}', values: 606000x80}
    alert_rule_test: [{alertname: KindlingServingCertificateExpiring, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingServingCertificateExpiring", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: CAExpiring
    interval: 1m
    input_series:
      - {series: 'kindling_ca_expiry_timestamp_seconds{pod="a"}', values: 2593200x80}
      - {series: 'kindling_ca_expiry_timestamp_seconds{pod="b"}', values: 2593200x80}
    alert_rule_test: [{alertname: KindlingCAExpiring, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingCAExpiring", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: Every server is gone
    interval: 1m
    input_series:
      - {series: 'kindling_ready{role="server",pod="a"}', values: 1x20 stale}
      - {series: 'kindling_ready{role="server",pod="b"}', values: 1x20 stale}
    alert_rule_test: [{alertname: KindlingNoServerReady, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingNoServerReady", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: The Lease changes hands, and then both controllers are gone
    interval: 1m
    input_series:
      - {series: 'kindling_leader{pod="a"}', values: 1x5 stale}
      - {series: 'kindling_leader{pod="b"}', values: 0x7 1x13 stale}
      - {series: 'kindling_ready{role="controller",pod="a"}', values: 1x5 stale}
      - {series: 'kindling_ready{role="controller",pod="b"}', values: 1x21 stale}
    alert_rule_test: [{alertname: KindlingNoLeader, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingNoLeader", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: A healthy installation hides no other
    interval: 1m
    input_series:
      - {series: 'kindling_ready{role="server",namespace="a"}', values: 1x80}
      - {series: 'kindling_ready{role="server",namespace="b"}', values: 1x20 0x60}
    alert_rule_test: [{alertname: KindlingNoServerReady, eval_time: 19m, exp_alerts: []}]
    promql_expr_test:
      - expr: count(ALERTS{alertname="KindlingNoServerReady", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
  - name: Two controllers do not double the figure
    interval: 1m
    input_series:
      - {series: 'kindling_stalled_machines{reason="NeverJoined",pod="a"}', values: 3x10}
      - {series: 'kindling_stalled_machines{reason="NeverJoined",pod="b"}', values: 3x10}
    alert_rule_test:
      - alertname: KindlingMachinesStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, reason: NeverJoined}
            exp_annotations:
              summary: 3 machines are stalled as NeverJoined.
              description: >-
                Find them with `kubectl get events -A --field-selector reason=Stalled`. The condition Stalled of each
                BootConfig gives the likely cause.
