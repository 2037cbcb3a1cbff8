{{- if .Values.userRoles }}
{{- $derived := include "kindling.derived" . | fromYaml }}
# These objects hold no token and no pool's config, so reading them is like reading ConfigMaps.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [kindling.dev]
    resources: [bootconfigs, bootprofiles, bootconfigtemplates]
    verbs: [get, list, watch]
---
# A role that joins edit holds in every namespace. In a pool namespace, editing a BootConfig gives the pool's
# credentials, and editing a BootProfile can waive approval. So there it must be bound on purpose.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  {{- if not (or $derived.pools .Values.approvalPolicy) }}
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  {{- end }}
rules:
  - apiGroups: [kindling.dev]
    resources: [bootconfigs, bootprofiles, bootconfigtemplates]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
