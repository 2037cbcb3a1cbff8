{{- define "kindling.monitoring" -}}
name: kindling
namespace: {{ quote .Release.Namespace }}
labels: {{ merge (dict "app.kubernetes.io/name" "kindling") .Values.metrics.labels | toJson }}
{{- end -}}

apiVersion: v1
kind: Service
metadata:
  {{- include "kindling.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  # A daemon that is not ready is the one to look at.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: kindling
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- if .Values.metrics.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kindling.monitoring" . | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "kindling.labels" "metrics" | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if .Values.metrics.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kindling.monitoring" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kindling-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) .Values.metrics.labels (dict "grafana_dashboard" "1") | toJson }}
data:
  kindling.json: {{ .Files.Get "files/dashboard.json" | required "the chart lacks files/dashboard.json" | toJson }}
{{- end }}
