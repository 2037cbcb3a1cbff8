# A pool is what its machines have in common: every MachineConfig that the selector matches,
# merged in the order of their names. A Butane config of the openshift variant is a MachineConfig.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
spec:
  machineConfigSelector:
    matchLabels:
      machineconfiguration.openshift.io/role: worker
---
variant: openshift
version: 4.16.0
metadata:
  name: 10-worker-motd
  labels:
    machineconfiguration.openshift.io/role: worker
storage:
  files:
  - path: /etc/motd.d/lab.motd
    mode: 0644
    contents:
      inline: |
        Welcome to the lab.
---
variant: openshift
version: 4.16.0
metadata:
  name: 20-worker-forwarding
  labels:
    machineconfiguration.openshift.io/role: worker
storage:
  files:
  - path: /etc/sysctl.d/90-forwarding.conf
    mode: 0644
    contents:
      inline: |
        net.ipv4.ip_forward = 1
systemd:
  units:
  - name: podman.socket
    enabled: true
