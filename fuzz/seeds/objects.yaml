# A machine for each kind of host inventory, and one with sources.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: a, annotations: {kindling.dev/host-for: Machine/a}}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: a}
spec: {consumerRef: {kind: Machine, name: a}, bootMACAddress: "52:54:00:00:00:01", preprovisioningNetworkDataName: a}
---
apiVersion: v1
kind: Secret
metadata: {name: a}
stringData:
  nmstate: "interfaces: [{name: e1, type: ethernet, ipv4: {dhcp: true}}]"
  config.ign: '{"ignition": {"version": "3.2.0"}}'
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: b, annotations: {kindling.dev/host-for: TinkerbellMachine/b}}
spec:
  ignitionFrom: [{secretKeyRef: {name: a, key: config.ign}}]
---
apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: b, labels: {v1alpha1.tinkerbell.org/ownerName: b, v1alpha1.tinkerbell.org/ownerNamespace: default}}
spec:
  interfaces:
  - dhcp:
      mac: "52:54:00:00:00:02"
      hostname: b
      vlan_id: "7"
      ip: {address: 192.0.2.2, netmask: 255.255.255.0, gateway: 192.0.2.1}
      classless_static_routes: [{destination_descriptor: 198.51.100.0/24, router: 192.0.2.3}]
      name_servers: [192.0.2.53]
      time_servers: [192.0.2.123]
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: c}
spec:
  proxy: {httpProxy: "http://u:p@proxy:3128/", noProxy: [.example.com, 192.0.2.0/24]}
  kernelArguments: [nosmt]
