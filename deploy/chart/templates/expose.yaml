{{- $derived := include "kindling.derived" . | fromYaml }}
{{- $balanced := eq .Values.expose.type "LoadBalancer" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "kindling.metadata" (list . "mcs") | nindent 2 }}
  {{- with .Values.expose.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if $balanced }}
  type: LoadBalancer
  # Keeps the machine's own address for the boot history.
  externalTrafficPolicy: Local
  {{- with .Values.expose.sourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "kindling.labels" "mcs" | nindent 4 }}
  ports:
    - {name: https, port: {{ $derived.port }}, targetPort: https}
    {{- if .Values.netboot.url }}
    - {name: netboot, port: {{ $derived.netbootPort }}, targetPort: netboot}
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
