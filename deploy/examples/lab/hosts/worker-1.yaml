# This host's port is found by its MAC address, whatever the kernel calls it.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: worker-1
  labels:
    site: lab
spec:
  pool: worker
  values:
    ip: 192.0.2.11
  network:
    interfaces:
    - name: eno1
      macAddress: "52:54:00:00:53:11"
