# Each of these has a problem for `kindling check` to report.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: no-pool}
spec: {pool: absent, requiredProfiles: [absent]}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: misspelt}
spec: {hostnam: a}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: bad-values}
spec:
  hostname: not_a_hostname
  time: {useDHCP: false}
  ignition:
    ignition: {version: 3.2.0}
    storage:
      files: [{path: etc/motd}]
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: no-source}
spec:
  ignitionFrom: [{secretKeyRef: {name: absent, key: config.ign}}]
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: twin-a}
spec: {hostname: twin}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: twin-b}
spec: {hostname: twin}
