# In `source`, put the endpoint, token and hash that `kubeadm token create --print-join-command` prints.
apiVersion: v1
kind: Secret
metadata:
  name: kubeadm-join
  labels:
    kindling.dev/source: "true"
    clusterctl.cluster.x-k8s.io/move: ""
stringData:
  config: |
    {
      "ignition": {"version": "3.2.0"},
      "storage": {"files": [{
        "path": "/etc/kubernetes/join.yaml",
        "mode": 384,
        "contents": {"source": "data:,apiVersion:%20kubeadm.k8s.io/v1beta4%0Akind:%20JoinConfiguration%0Adiscovery:%0A%20%20bootstrapToken:%0A%20%20%20%20apiServerEndpoint:%20192.0.2.10:6443%0A%20%20%20%20token:%20abcdef.0123456789abcdef%0A%20%20%20%20caCertHashes:%0A%20%20%20%20-%20sha256:0000000000000000000000000000000000000000000000000000000000000000%0A"}
      }]}
    }
