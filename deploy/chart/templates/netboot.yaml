{{- if .Values.netboot.url }}
# The servers list unknown hosts here. The chart makes it, since Kubernetes cannot limit `create` to a name.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kindling.metadata" (list . "unknown-hosts") | nindent 2 }}
{{- $rules := `- {apiGroups: [""], resources: [configmaps], resourceNames: [kindling-unknown-hosts], verbs: [list, watch, patch]}` }}
{{- include "kindling.grant" (dict "root" . "account" "mcs" "name" "unknown-hosts" "namespace" .Release.Namespace "rules" $rules) }}
{{- end }}
