# One host: its pool, its name and a static address.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: worker-0
  labels:
    site: lab
spec:
  pool: worker
  hostname: worker-0.example.com
  network:
    nmstate:
      interfaces:
      - name: eno1
        type: ethernet
        state: up
        ipv4:
          enabled: true
          address:
          - ip: 192.0.2.10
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
