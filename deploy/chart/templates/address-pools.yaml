{{- if .Values.addressPools }}
{{- $derived := include "kindling.derived" . | fromYaml }}
{{- range $account := list "secretgen" "mcs" }}
{{- $who := dict "root" $ "account" $account }}
{{- range $derived.namespaces }}
{{- include "kindling.grant" (merge (dict "name" "addresses" "namespace" . "rules" (include "kindling.rules.addresses" $who)) $who) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* What a daemon needs for network.addressesFromPools. Takes the account. */}}
{{- define "kindling.rules.addresses" }}
- {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims, ipaddresses], verbs: [list, watch]}
{{- if eq .account "secretgen" }}
- {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims], verbs: [create, patch, delete]}
# A claim blocks the deletion of its BootConfig, which OpenShift counts as setting a finalizer.
- {apiGroups: [kindling.dev], resources: [bootconfigs/finalizers], verbs: [update]}
{{- end }}
{{- end }}
