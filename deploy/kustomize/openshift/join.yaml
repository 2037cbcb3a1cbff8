# Made by scripts/generate. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kindling-mcs-join
  namespace: openshift-machine-config-operator
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: ["node-bootstrapper-token"], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: ["kubeconfig-data"], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kindling-mcs-join
  namespace: openshift-machine-config-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kindling-mcs-join}
subjects:
  - {kind: ServiceAccount, name: kindling-mcs, namespace: "kindling-system"}
