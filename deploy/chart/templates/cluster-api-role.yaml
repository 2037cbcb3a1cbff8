{{- if .Values.clusterAPI }}
# Lets Cluster API's manager copy templates into BootConfigs, and own them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-cluster-api
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
- apiGroups: [kindling.dev]
  resources: [bootconfigs, bootconfigtemplates]
  verbs: [create, delete, get, list, patch, update, watch]
{{- end }}
