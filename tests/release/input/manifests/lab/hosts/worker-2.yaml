# Two ports in a bond, with the address on a VLAN above it.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: worker-2
  labels:
    site: lab
spec:
  pool: worker
  hostname: worker-2.example.com
  network:
    nmstate:
      interfaces:
      - name: eno1
        type: ethernet
        state: up
      - name: eno2
        type: ethernet
        state: up
      - name: bond0
        type: bond
        state: up
        link-aggregation:
          mode: active-backup
          port: [eno1, eno2]
        ipv4:
          enabled: false
        ipv6:
          enabled: false
      - name: bond0.100
        type: vlan
        state: up
        vlan:
          base-iface: bond0
          id: 100
        ipv4:
          enabled: true
          address:
          - ip: 198.51.100.12
            prefix-length: 24
      routes:
        config:
        - destination: 0.0.0.0/0
          next-hop-address: 198.51.100.1
          next-hop-interface: bond0.100
      dns-resolver:
        config:
          server:
          - 192.0.2.53
