# Joins a Fedora CoreOS worker whose image has kubeadm, the kubelet and a container runtime.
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
  ignitionFrom:
  - secretKeyRef: {name: kubeadm-join, key: config}
  ignition:
    ignition: {version: 3.2.0}
    systemd:
      units:
      - name: kubeadm-join.service
        enabled: true
        contents: |
          [Unit]
          Description=Join the cluster
          Wants=network-online.target
          After=network-online.target
          ConditionPathExists=!/etc/kubernetes/kubelet.conf

          [Service]
          Type=oneshot
          Restart=on-failure
          RestartSec=10
          EnvironmentFile=/etc/kindling/machine.env
          ExecStart=/bin/sh -c 'echo "KUBELET_EXTRA_ARGS=--provider-id=$$KINDLING_PROVIDER_ID" > /etc/sysconfig/kubelet'
          ExecStart=/usr/bin/kubeadm join --config /etc/kubernetes/join.yaml
          ExecStart=/bin/sh -c 'mkdir -p /run/cluster-api && echo success > /run/cluster-api/bootstrap-success.complete'

          [Install]
          WantedBy=multi-user.target
