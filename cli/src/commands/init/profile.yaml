apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata: {name: fleet}
spec:
  selector: {matchExpressions: [{key: app.kubernetes.io/managed-by, operator: NotIn, values: [kindling]}]}  # Every host.
  templated: true
  values: {site: lab}  # A host's own values win over these.
  hostname: "{{ machine.name }}"
  files:
  - {path: /etc/motd.d/site.conf, content: "{{ machine.hostname }} is at {{ values.site }}.\n"}
  butane:
    variant: fcos
    version: 1.5.0
    systemd:
      units:
      - name: hello.service
        enabled: true
        contents: |
          [Service]
          ExecStart=/usr/bin/echo I am {{ machine.hostname }} at {{ machine.ip | default("an address from DHCP") }}
          [Install]
          WantedBy=multi-user.target
