{{/*
A namespace holds one install, so workloads have fixed names. What may lie outside it is named after the release.
*/}}

{{/* Takes the component. */}}
{{- define "kindling.labels" -}}
app.kubernetes.io/name: kindling
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root and the component. */}}
{{- define "kindling.metadata" -}}
name: kindling-{{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "kindling.labels" (index . 1) | nindent 2 }}
{{- end }}

{{/* A map that both daemons share, with one daemon's own over it, as YAML. Takes the root, the daemon and the key. */}}
{{- define "kindling.podValue" -}}
{{- $values := (first .).Values }}
{{- $shared := get $values (last .) | default dict }}
{{- $own := get (get $values (index . 1)) (last .) | default dict }}
{{- with mergeOverwrite (deepCopy $shared) $own }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* The field nodePort, after a comma, or nothing. Takes the Service's type, the given port and the URL's. */}}
{{- define "kindling.nodePort" -}}
{{- $inUrl := int (last .) }}
{{- $fits := and (eq (first .) "NodePort") (ge $inUrl 30000) (le $inUrl 32767) }}
{{- with int (index . 1) | default (ternary $inUrl 0 $fits) }}, nodePort: {{ . }}{{ end }}
{{- end }}

{{/* What follows from the values, as YAML. */}}
{{- define "kindling.derived" -}}
{{- $pools := .Values.poolNamespaces }}
{{- if not (or $pools .Values.watchNamespaces .Values.allNamespaces) }}
{{- $pools = list (.Capabilities.APIVersions.Has "machine.openshift.io/v1beta1" | ternary "openshift-machine-api" .Release.Namespace) }}
{{- end }}
{{- $url := urlParse .Values.url }}
pools: {{ toJson $pools }}
# An empty name stands for all namespaces, and makes a grant a ClusterRole.
namespaces: {{ .Values.allNamespaces | ternary (list "") (concat $pools .Values.watchNamespaces) | toJson }}
host: {{ lower $url.hostname | quote }}
port: {{ regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default "443" | quote }}
netbootPort: {{ (urlParse .Values.netboot.url).host | regexFind ":[0-9]+$" | trimPrefix ":" | default "80" | quote }}
tlsSecret: {{ .Values.outsideCA.tlsSecret | default (print .Release.Namespace "/kindling-serving") | splitList "/" | toJson }}
{{- end }}

{{/* A role and its binding. Takes root, account, name, rules as text, and a namespace unless it is for the cluster. */}}
{{- define "kindling.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" (printf "%s-%s-%s" .root.Release.Name .account .name) }}
{{- with .namespace }}{{ $metadata = set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: kindling-{{ .account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* The rule to follow one object. Takes the resource and the name. */}}
{{- define "kindling.readOne" -}}
- {apiGroups: [""], resources: [{{ first . }}], resourceNames: [{{ last . | quote }}], verbs: [list, watch]}
{{- end }}
