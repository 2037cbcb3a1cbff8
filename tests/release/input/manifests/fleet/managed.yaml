# A pool that the Machine Config Operator is updating, and what its nodes join with.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: managed}
spec:
  configuration: {name: rendered-b}
status:
  configuration: {name: rendered-a}
  updatedMachineCount: 0
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: rendered-a}
spec:
  kernelArguments: [nosmt]
  config:
    ignition: {version: 3.5.0}
    storage:
      files: [{path: /etc/motd, mode: 420, overwrite: true, contents: {source: "data:,a"}}]
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: rendered-b}
spec:
  config:
    ignition: {version: 3.5.0}
    kernelArguments: {shouldExist: [quiet]}
    storage:
      files: [{path: /etc/motd, mode: 420, overwrite: true, contents: {source: "data:,b"}}]
---
apiVersion: machineconfiguration.openshift.io/v1
kind: ControllerConfig
metadata: {name: machine-config-controller}
spec:
  kubeAPIServerServingCAData: a3ViZWxldCBDQQ==
  cloudProviderCAData: Y2xvdWQgQ0E=
  infra:
    status: {apiServerInternalURI: "https://api-int.example.com:6443"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeconfig-data, namespace: openshift-machine-config-operator}
binaryData: {ca-bundle.crt: QVBJIENB}
---
apiVersion: v1
kind: Secret
metadata: {name: node-bootstrapper-token, namespace: openshift-machine-config-operator}
stringData: {token: example}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: current, namespace: fleet}
spec: {pool: managed, hostname: current}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: newest, namespace: fleet}
spec: {pool: managed, renderedConfig: Newest}
