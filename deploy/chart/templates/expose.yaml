{{- $derived := include "kindling.derived" . | fromYaml }}
{{- $type := .Values.expose.type -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "kindling.metadata" (list . "mcs") | nindent 2 }}
  {{- with .Values.expose.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if has $type (list "LoadBalancer" "NodePort") }}
  type: {{ $type }}
  # Local keeps the machine's own address for the boot history.
  externalTrafficPolicy: {{ .Values.expose.externalTrafficPolicy | default (eq $type "NodePort" | ternary "Cluster" "Local") }}
  {{- with .Values.expose.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- with .Values.expose.sourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "kindling.labels" "mcs" | nindent 4 }}
  ports:
    - {name: https, port: {{ $derived.port }}, targetPort: https{{ include "kindling.nodePort" (list $type .Values.expose.nodePort $derived.port) }}}
    {{- if .Values.netboot.url }}
    - {name: netboot, port: {{ $derived.netbootPort }}, targetPort: netboot{{ include "kindling.nodePort" (list $type .Values.netboot.nodePort $derived.netbootPort) }}}
    {{- end }}
{{- if eq .Values.expose.type "Route" }}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  {{- include "kindling.metadata" (list . "mcs") | nindent 2 }}
spec:
  host: {{ quote $derived.host }}
  to: {kind: Service, name: kindling-mcs}
  port: {targetPort: https}
  # Machines trust only the CA in their pointer, so the router must not end TLS.
  tls: {termination: passthrough, insecureEdgeTerminationPolicy: None}
{{- end }}
