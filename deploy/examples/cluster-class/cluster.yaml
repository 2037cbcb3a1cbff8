apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: berlin
spec:
  topology:
    classRef: {name: lab}
    version: v1.34.1
    variables:
    - {name: addressPool, value: berlin-storage}
    workers:
      machineDeployments:
      - {class: worker, name: workers, replicas: 3}
