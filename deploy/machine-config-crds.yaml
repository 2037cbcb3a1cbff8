# MachineConfig and MachineConfigPool for a cluster that has no Machine Config Operator.
# Install them with `kubectl create`, which fails where OpenShift's exist. `kubectl apply` would replace those.
# Unknown fields are kept, so that OpenShift's manifests apply and Kindling can point out a misspelt one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  scope: Cluster
  names: {kind: MachineConfig, plural: machineconfigs, shortNames: [mc]}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: One piece of the first-boot configuration of every pool that selects it.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                config:
                  description: An Ignition config.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                kernelArguments:
                  description: Arguments to add to the kernel's command line.
                  type: array
                  nullable: true
                  items: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfigpools.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  scope: Cluster
  names: {kind: MachineConfigPool, plural: machineconfigpools, shortNames: [mcp]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A set of MachineConfigs, which Kindling merges in the order of their names.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                machineConfigSelector:
                  description: A label selector for the pool's MachineConfigs.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
