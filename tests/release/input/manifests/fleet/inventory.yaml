# One machine for each kind of host inventory.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: metal3
  namespace: fleet
  annotations: {kindling.dev/host-for: Metal3Machine/metal3-i, kindling.dev/machine-env: metal3-m}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: rack1-u1
  namespace: fleet
  labels: {slot: rack1-u1}
spec:
  consumerRef: {kind: Metal3Machine, name: metal3-i}
  bootMACAddress: "52:54:00:00:01:01"
  preprovisioningNetworkDataName: rack1-u1-network
---
apiVersion: v1
kind: Secret
metadata:
  name: rack1-u1-network
  namespace: fleet
  labels: {environment.metal3.io: baremetal}
stringData:
  nmstate: |
    interfaces:
    - {name: eno1, type: ethernet, ipv4: {address: [{ip: 192.0.2.51, prefix-length: 24}]}}
---
apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata: {name: rack1-u1, namespace: fleet}
spec:
  hostSelector: {matchLabels: {slot: rack1-u1}}
  hostname: rack1-u1.example.com
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: tinkerbell
  namespace: fleet
  annotations: {kindling.dev/host-for: TinkerbellMachine/tinkerbell-i, kindling.dev/machine-env: tinkerbell-m}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata:
  name: sm-01
  namespace: fleet
  labels: {v1alpha1.tinkerbell.org/ownerName: tinkerbell-i, v1alpha1.tinkerbell.org/ownerNamespace: fleet}
spec:
  interfaces:
  - dhcp:
      mac: "52:54:00:00:02:01"
      hostname: sm-01
      vlan_id: "100"
      ip: {address: 192.0.2.52, netmask: 255.255.255.128, gateway: 192.0.2.1}
      classless_static_routes: [{destination_descriptor: 198.51.100.0/24, router: 192.0.2.2}]
      name_servers: [192.0.2.53]
      domain_name: example.com
      time_servers: [192.0.2.123]
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: assisted, namespace: fleet}
spec:
  network:
    interfaces: [{name: eth0, macAddress: "52:54:00:00:03:0a"}]
---
apiVersion: agent-install.openshift.io/v1beta1
kind: NMStateConfig
metadata: {name: edge-0, namespace: fleet}
spec:
  interfaces:
  - {name: eth0, macAddress: "52:54:00:00:03:0A"}
  - {name: eth1, macAddress: "52:54:00:00:03:0B"}
  config:
    interfaces:
    - name: bond0
      type: bond
      link-aggregation: {mode: active-backup, port: [eth0, eth1]}
      ipv4: {enabled: true, address: [{ip: 192.0.2.54, prefix-length: 24}]}
