apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: node-0}
spec:
  pool: worker
  hostname: node-0.example.com
  time: {servers: [192.0.2.1], useDHCP: false, waitForSync: 2m}
  network:
    # The kernel has other names for these, so only the MAC addresses can match.
    interfaces:
    - {name: left, macAddress: "52:54:00:00:00:01"}
    - {name: right, macAddress: "52:54:00:00:00:02"}
    nmstate:
      interfaces:
      - {name: left, type: ethernet, state: up}
      - {name: right, type: ethernet, state: up}
      - name: bond0
        type: bond
        state: up
        link-aggregation: {mode: active-backup, options: {miimon: 100}, port: [left, right]}
        ipv4: {enabled: true, address: [{ip: 192.0.2.10, prefix-length: 25}]}
      - name: bond0.100
        type: vlan
        state: up
        vlan: {base-iface: bond0, id: 100}
        ipv4: {enabled: true, address: [{ip: 192.0.2.130, prefix-length: 25}]}
      routes:
        config:
        - {destination: 0.0.0.0/0, next-hop-address: 192.0.2.129, next-hop-interface: bond0.100}
