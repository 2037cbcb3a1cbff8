apiVersion: v1
kind: Namespace
metadata:
  name: kindling-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
