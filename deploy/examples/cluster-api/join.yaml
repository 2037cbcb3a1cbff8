# Joins a Fedora CoreOS worker whose image has kubeadm, the kubelet and an enabled container runtime.
# For Flatcar, add `os: Flatcar`. The token, the endpoint and the CA's hash come from the Machine's Cluster.
apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata:
  name: kubeadm-worker
  labels:
    clusterctl.cluster.x-k8s.io/move: ""
spec:
  selector:
    matchLabels:
      role: kubeadm-worker
  join:
    kubeadm: {}
