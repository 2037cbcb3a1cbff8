# Between them, these machines use every setting.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: infra}
spec:
  machineConfigSelector:
    matchExpressions:
    - {key: machineconfiguration.openshift.io/role, operator: In, values: [worker, infra]}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 10-infra
  labels: {machineconfiguration.openshift.io/role: infra}
spec:
  fips: true
  config:
    ignition: {version: 2.2.0}
    storage:
      files:
      - {filesystem: root, path: /etc/motd.d/lab.motd, mode: 420, contents: {source: "data:,infra%0A"}}
    systemd:
      units:
      - {name: infra.service, enabled: true, contents: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"}
---
apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata: {name: a-site, namespace: fleet}
spec:
  selector: {matchLabels: {site: a}}
  time: {servers: [ntp1.example.com], pools: [pool.example.com], useDHCP: false}
  proxy: {httpProxy: "http://proxy.example.com:3128", noProxy: [127.0.0.1, .example.com]}
  sshAuthorizedKeys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINqkYcSCrhJmNce00QpWt0zsA6qnsel84mKKSaOuDW9Z admin@example.com
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBhDCCATagAwIBAgIUOvRQYnMM/UR3zHhk2ce/pafKZgAwBQYDK2VwMCYxEjAQ
    BgNVBAsMCW9wZW5zaGlmdDEQMA4GA1UEAwwHcm9vdC1jYTAeFw0yNjEyMjUxMjA0
    MTVaFw0zNjEyMjIxMjA0MTVaMCYxEjAQBgNVBAsMCW9wZW5zaGlmdDEQMA4GA1UE
    AwwHcm9vdC1jYTAqMAUGAytlcAMhAJUPDypBAaV8WfwKh24QIB7ONpg7NeyJYtaR
    8TIvL0+Po3YwdDAdBgNVHQ4EFgQUwMuHDnXyDWktBlhs5Tu8gJODmSEwHwYDVR0j
    BBgwFoAUwMuHDnXyDWktBlhs5Tu8gJODmSEwDwYDVR0TAQH/BAUwAwEB/zAhBgNV
    HREEGjAYghBib290LmV4YW1wbGUuY29thwTAAAIBMAUGAytlcANBAOAj+VlBziqJ
    kCSj1cmj2Ren6VKdx4eQWQLgB29HU9tjiM/3u5LtHVTbZgRm1kvVTS7tmGIgjP7L
    sSHZ43u6ew4=
    -----END CERTIFICATE-----
  network:
    nmstate:
      interfaces:
      - {name: eno1, type: ethernet, state: up, mtu: 9000}
      dns-resolver:
        config: {server: [192.0.2.53], search: [example.com]}
---
apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata: {name: b-rack, namespace: fleet}
spec:
  selector: {matchLabels: {site: a}}
  hostname: overridden.example.com
  time: {nts: true, waitForSync: 2m}
  proxy: {httpsProxy: "http://user:example@proxy.example.com:3128"}
  ignitionFrom:
  - configMapKeyRef: {name: site, key: tuning.yaml}
  - secretKeyRef: {name: registry, key: config.ign}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: site
  namespace: fleet
  labels: {kindling.dev/source: "true"}
data:
  tuning.yaml: |
    apiVersion: machineconfiguration.openshift.io/v1
    kind: MachineConfig
    metadata: {name: tuning}
    spec:
      config:
        ignition: {version: 3.2.0}
        storage:
          files:
          - {path: /etc/sysctl.d/90-forwarding.conf, mode: 0600}
          - {path: /etc/tuning, contents: {source: "data:,tuned"}}
---
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: fleet
  labels: {kindling.dev/source: "true"}
stringData:
  config.ign: '{"ignition": {"version": "3.1.0"}, "storage": {"files": [{"path": "/etc/registry", "mode": 384, "contents": {"source": "data:,example"}}]}}'
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: layered
  namespace: fleet
  labels: {site: a}
spec:
  pool: infra
  requiredProfiles: [a-site, b-rack]
  hostname: layered.example.com
  os: CoreOS
  pointer: {ignitionVersion: 3.4.0, compression: gzip}
  token: {expiresAfterFetch: Never, expiresAfterIssue: 30d}
  network:
    interfaces: [{name: eno1, macAddress: "52:54:00:aa:bb:cc"}]
    nmstate:
      interfaces:
      - name: eno1
        ipv4: {enabled: true, address: [{ip: 192.0.2.40, prefix-length: 24}]}
        ipv6: {enabled: true, address: [{ip: "2001:db8::40", prefix-length: 64}]}
      routes:
        config:
        - {destination: 0.0.0.0/0, next-hop-address: 192.0.2.1, next-hop-interface: eno1}
        - {destination: "::/0", next-hop-address: "2001:db8::1", next-hop-interface: eno1}
  ignition:
    ignition: {version: 3.2.0}
    storage:
      files:
      - {path: /etc/tuning, contents: {source: "data:,mine"}}
      directories: [{path: /var/lib/app, mode: 0750}]
      links: [{path: /etc/app, target: /var/lib/app}]
    systemd:
      units:
      - {name: infra.service, dropins: [{name: 10-env.conf, contents: "[Service]\nEnvironment=A=1\n"}]}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: kernel, namespace: fleet}
spec:
  kernelArguments: [nosmt, console=ttyS0]
  network:
    keyfiles:
      storage: |
        [connection]
        id=storage
        type=ethernet
        interface-name=eno9

        [ipv4]
        method=manual
        address1=198.51.100.41/24
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: flatcar, namespace: fleet}
spec:
  os: Flatcar
  hostname: flatcar
  time: {servers: [ntp1.example.com], useDHCP: false, waitForSync: 2m}
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBhDCCATagAwIBAgIUOvRQYnMM/UR3zHhk2ce/pafKZgAwBQYDK2VwMCYxEjAQ
    BgNVBAsMCW9wZW5zaGlmdDEQMA4GA1UEAwwHcm9vdC1jYTAeFw0yNjEyMjUxMjA0
    MTVaFw0zNjEyMjIxMjA0MTVaMCYxEjAQBgNVBAsMCW9wZW5zaGlmdDEQMA4GA1UE
    AwwHcm9vdC1jYTAqMAUGAytlcAMhAJUPDypBAaV8WfwKh24QIB7ONpg7NeyJYtaR
    8TIvL0+Po3YwdDAdBgNVHQ4EFgQUwMuHDnXyDWktBlhs5Tu8gJODmSEwHwYDVR0j
    BBgwFoAUwMuHDnXyDWktBlhs5Tu8gJODmSEwDwYDVR0TAQH/BAUwAwEB/zAhBgNV
    HREEGjAYghBib290LmV4YW1wbGUuY29thwTAAAIBMAUGAytlcANBAOAj+VlBziqJ
    kCSj1cmj2Ren6VKdx4eQWQLgB29HU9tjiM/3u5LtHVTbZgRm1kvVTS7tmGIgjP7L
    sSHZ43u6ew4=
    -----END CERTIFICATE-----
  network:
    interfaces:
    - {name: eno1, macAddress: "52:54:00:aa:bb:01"}
    - {name: eno2, macAddress: "52:54:00:aa:bb:02"}
    nmstate:
      interfaces:
      - name: bond0
        type: bond
        link-aggregation: {mode: 802.3ad, port: [eno1, eno2], options: {lacp_rate: fast, xmit_hash_policy: layer3+4}}
      - name: bond0.10
        type: vlan
        vlan: {id: 10, base-iface: bond0}
        ipv4: {address: [{ip: 192.0.2.42, prefix-length: 24}]}
      routes:
        config: [{destination: 0.0.0.0/0, next-hop-address: 192.0.2.1, next-hop-interface: bond0.10}]
      dns-resolver:
        config: {server: [192.0.2.53]}
