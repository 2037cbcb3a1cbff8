# A profile gives settings to every BootConfig that its selector matches.
apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata:
  name: lab
spec:
  selector:
    matchLabels:
      site: lab
  # The strings below are templates, which each host fills in with its own name and values.
  templated: true
  # A host's own values win over these.
  values:
    interface: eno1
    gateway: 192.0.2.1
  hostname: "{{ machine.name }}.example.com"
  network:
    nmstate:
      interfaces:
      - name: "{{ values.interface }}"
        state: up
        ipv4:
          enabled: true
          address:
          - ip: "{{ values.ip }}"
            prefix-length: 24
      routes:
        config:
        - destination: 0.0.0.0/0
          next-hop-address: "{{ values.gateway }}"
          next-hop-interface: "{{ values.interface }}"
      dns-resolver:
        config:
          server:
          - 192.0.2.53
  time:
    servers:
    - ntp1.example.com
    - 192.0.2.1
  # For the user core. Put your own key here: nobody holds the private half of this one.
  sshAuthorizedKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINqkYcSCrhJmNce00QpWt0zsA6qnsel84mKKSaOuDW9Z admin@example.com
  files:
  - path: /etc/motd.d/host.motd
    content: |
      This is {{ machine.hostname }}, at {{ machine.ip }}.
  butane:
    variant: fcos
    version: 1.4.0
    systemd:
      units:
      - name: hello.service
        enabled: true
        contents: |
          [Service]
          Type=oneshot
          ExecStart=/usr/bin/echo {{ machine.name }} is up at {{ machine.ip }}

          [Install]
          WantedBy=multi-user.target
