# This host's port is found by its MAC address, whatever the kernel calls it.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: worker-1
  labels:
    site: lab
spec:
  pool: worker
  hostname: worker-1.example.com
  network:
    interfaces:
    - name: eno1
      macAddress: "52:54:00:00:53:11"
    nmstate:
      interfaces:
      - name: eno1
        type: ethernet
        state: up
        ipv4:
          enabled: true
          address:
          - ip: 192.0.2.11
            prefix-length: 24
      routes:
        config:
        - destination: 0.0.0.0/0
          next-hop-address: 192.0.2.1
          next-hop-interface: eno1
      dns-resolver:
        config:
          server:
          - 192.0.2.53
