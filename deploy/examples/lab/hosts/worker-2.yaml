# Two ports in a bond, with a VLAN above it. The profile gives the VLAN its address.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: worker-2
  labels:
    site: lab
spec:
  pool: worker
  values:
    interface: bond0.100
    ip: 198.51.100.12
    gateway: 198.51.100.1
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
        vlan:
          base-iface: bond0
          id: 100
