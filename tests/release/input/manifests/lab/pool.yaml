# A pool is what its machines have in common: every MachineConfig that the selector matches,
# merged in the order of their names.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
spec:
  machineConfigSelector:
    matchLabels:
      machineconfiguration.openshift.io/role: worker
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 10-worker-motd
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.2.0
    storage:
      files:
      - path: /etc/motd.d/lab.motd
        mode: 0644
        contents:
          source: data:,Welcome%20to%20the%20lab.%0A
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 20-worker-forwarding
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.2.0
    storage:
      files:
      - path: /etc/sysctl.d/90-forwarding.conf
        mode: 0644
        contents:
          source: data:,net.ipv4.ip_forward%20%3D%201%0A
    systemd:
      units:
      - name: podman.socket
        enabled: true
