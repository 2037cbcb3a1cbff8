{{- $derived := include "kindling.derived" . | fromYaml }}
{{- $controller := dict "root" . "account" "secretgen" }}

{{- range $account := list "secretgen" "mcs" }}
{{- $who := dict "root" $ "account" $account }}
{{- range $derived.namespaces }}
{{- include "kindling.grant" (merge (dict "name" "machines" "namespace" . "rules" (include "kindling.rules.machines" $who)) $who) }}
{{- end }}
{{- if $derived.pools }}
{{- include "kindling.grant" (merge (dict "name" "pools" "rules" (include "kindling.rules.pools" $)) $who) }}
{{- end }}
{{- if or (eq $account "mcs") $.Values.outsideCA.bundle }}
{{- $rules := include "kindling.readOne" (list "secrets" (last $derived.tlsSecret)) }}
{{- include "kindling.grant" (merge (dict "name" "certificate" "namespace" (first $derived.tlsSecret) "rules" $rules) $who) }}
{{- end }}
{{- end }}

{{- include "kindling.grant" (merge (dict "name" "system" "namespace" .Release.Namespace "rules" (include "kindling.rules.system" .)) $controller) }}

{{- with .Values.outsideCA.bundle }}
{{- $parts := splitList "/" . }}
{{- $rules := include "kindling.readOne" (list (print (first $parts) "s") (index $parts 2)) }}
{{- include "kindling.grant" (merge (dict "name" "ca" "namespace" (index $parts 1) "rules" $rules) $controller) }}
{{- end }}

{{- /* A pool has no namespace, and Kubernetes keeps the Events on such objects in `default`. */}}
{{- if $derived.pools }}
{{- $rules := `- {apiGroups: [""], resources: [events], verbs: [create]}` }}
{{- include "kindling.grant" (merge (dict "name" "pool-events" "namespace" "default" "rules" $rules) $controller) }}
{{- end }}
