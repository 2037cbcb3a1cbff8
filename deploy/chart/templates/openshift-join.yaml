{{- if .Values.openshiftJoin }}
{{- $token := include "kindling.readOne" (list "secrets" "node-bootstrapper-token") }}
{{- $ca := include "kindling.readOne" (list "configmaps" "kubeconfig-data") }}
{{- include "kindling.grant" (dict "root" . "account" "mcs" "name" "join" "namespace" "openshift-machine-config-operator" "rules" (print $token "\n" $ca)) }}
{{- end }}
