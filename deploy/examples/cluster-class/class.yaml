# A ClusterClass whose workers boot from Kindling, and take their addresses from the pool that each Cluster names.
# The control plane and the infrastructure templates, all named lab, are yours to add.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: lab
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereClusterTemplate, name: lab}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: lab}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereMachineTemplate, name: lab}
  workers:
    machineDeployments:
    - class: worker
      bootstrap:
        templateRef: {apiVersion: kindling.dev/v1alpha1, kind: BootConfigTemplate, name: lab-worker}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereMachineTemplate, name: lab}
  variables:
  - name: addressPool
    required: true
    schema:
      openAPIV3Schema: {type: string, description: The InClusterIPPool of the workers' second NIC.}
  patches:
  - name: address-pool
    definitions:
    - selector:
        apiVersion: kindling.dev/v1alpha1
        kind: BootConfigTemplate
        matchResources:
          machineDeploymentClass: {names: [worker]}
      jsonPatches:
      - op: replace
        path: /spec/template/spec/values/pool
        valueFrom: {variable: addressPool}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfigTemplate
metadata:
  name: lab-worker
spec:
  template:
    spec:
      templated: true
      # A patch cannot replace a field of a list's item, so it sets this value.
      values: {pool: lab}
      hostname: "{{ machine.name }}"
      network:
        # The machine fetches its config over this NIC.
        nmstate:
          interfaces:
          - {name: ens192, ipv4: {dhcp: true}}
        addressesFromPools:
        - interface: ens224
          poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: "{{ values.pool }}"}
      join:
        kubeadm: {}
