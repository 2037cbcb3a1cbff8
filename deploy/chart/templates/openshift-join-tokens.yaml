{{- if .Values.openshiftJoinTokens }}
{{- include "kindling.grant" (dict "root" . "account" "secretgen" "name" "join-tokens" "namespace" "openshift-machine-config-operator" "rules" (include "kindling.rules.joinTokens" .)) }}
{{- end }}
