# One host: its pool, and the one value that the profile leaves open.
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: worker-0
  labels:
    site: lab
spec:
  pool: worker
  values:
    ip: 192.0.2.10
