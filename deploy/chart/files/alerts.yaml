# Every controller reports the whole fleet, so its gauges take max. Each replica counts its own work, so counters take
# sum. Grouping by namespace keeps installations apart, and an alert the same as pods come and go.
groups:
  - name: kindling
    rules:
      - alert: KindlingNoServerReady
        expr: max by (namespace) (kindling_ready{role="server"}) == 0 or absent(kindling_ready{role="server"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No server is ready, so no machine can boot.
          description: >-
            Machines wait and retry. The servers' log says whether they lack the API server or their certificate. If
            there is no log, see why the pods are not running or not scraped.
      - alert: KindlingNoLeader
        expr: >-
          max by (namespace) (kindling_leader * ignoring (role) kindling_ready{role="controller"}) == 0 or
          absent(kindling_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller is at work, so new machines get no Secret.
          description: Read the controllers' log, and check that they can reach the API server and write their Lease.
      - alert: KindlingReplicaNotReady
        expr: kindling_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.role }} at {{ $labels.instance }} is not ready.
          description: Its log says why. Check its way to the API server, its rights and its certificate.
      - alert: KindlingMachinesHeld
        # An installation need not grant the other kinds, so their denial alone is no fault.
        expr: kindling_held{resource=~"boot.*"} or kindling_held{cause="failing"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot read {{ $labels.resource }} in namespace {{ $labels.watched_namespace }}.'
          description: The machines that depend on them get no config or Secret. The log has the API server's answer.
      - alert: KindlingCertificateInvalid
        expr: max by (namespace) (kindling_unmet_conditions{condition="CertificateValid"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The CA or the server's certificate is unusable.
          description: >-
            The condition CertificateValid in `kubectl describe bootconfig` says what is wrong, and how to fix it.
      - alert: KindlingConfigInvalid
        expr: max by (namespace) (kindling_unmet_conditions{condition="ConfigValid"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} BootConfigs have a config that cannot be served."
          description: >-
            Their machines wait. The condition ConfigValid in `kubectl describe bootconfig` names the object and the
            field to fix.
      - alert: KindlingSecretsNotReady
        expr: max by (namespace) (kindling_unmet_conditions{condition="Ready"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} BootConfigs have no usable Secret."
          description: Find them with `kubectl get bootconfigs -A`. The condition Ready says what to do.
      - alert: KindlingMachinesStalled
        expr: max by (namespace, reason) (kindling_stalled_machines) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} machines are stalled as {{ $labels.reason }}."
          description: >-
            Find them with `kubectl get events -A --field-selector reason=Stalled`. The condition Stalled of each
            BootConfig gives the likely cause.
      - alert: KindlingPointersStranded
        expr: max by (namespace) (kindling_stale_pointers{state="stranded"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} live tokens were issued under a CA that no longer verifies the server."
          description: >-
            Put the CA back in the bundle. Or run `kindling replace-token` on those that `kindling ca` lists under it,
            and launch their machines again.
      - alert: KindlingRenderErrors
        expr: sum by (namespace, spec) (increase(kindling_fetches_total{result="render_error"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Machines ask for a config that cannot be rendered at spec {{ $labels.spec }}.
          description: >-
            The servers' log and the BootConfig's lastRefusal say why. If ConfigValid is True, the boot image is too
            old for a field of the config.
      - alert: KindlingEndedTokenUsed
        expr: sum by (namespace) (increase(kindling_fetches_total{result="token_ended"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Someone has shown a token that has ended.
          description: >-
            The servers' log gives the machine and the address. If it was that machine, run `kindling rearm`. If not,
            its user data has leaked.
      - alert: KindlingClientsRejectCertificate
        expr: >-
          sum by (namespace)
          (increase(kindling_tls_handshake_failures_total{cause=~"bad_certificate|unknown_ca|certificate_expired"}[5m]))
          > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Clients keep rejecting the server's certificate.
          description: >-
            The servers' log gives their addresses. Check each machine's clock, and the CA and host name in its
            pointer.
      - alert: KindlingWritesFailing
        expr: sum by (namespace) (increase(kindling_failed_writes_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Writes to the API server or state folder keep failing.
          description: >-
            The log names each object and the answer. Check rights, quotas and admission policies, or the disk.
      - alert: KindlingServingCertificateExpiring
        expr: min by (namespace) (kindling_serving_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A server's certificate has less than 7 days left.
          description: >-
            If it is Kindling's own, the controller's log says why it was not renewed, or the server's why it was not
            loaded. If it is yours, renew it.
      - alert: KindlingCAExpiring
        expr: min by (namespace) (kindling_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The CA in new pointers has less than 30 days left.
          description: Run `kindling rotate-ca`. With --ca-from, add a new CA to the bundle.
