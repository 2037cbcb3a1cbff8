{{- if .Values.webhook }}
# Gives each new Machine labelled kindling.dev/per-machine: "true" a Secret of its own.
# The controller fills in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ quote .Release.Name }}
webhooks:
  - name: per-machine.kindling.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    # With Ignore, a Machine made while Kindling is away would boot from the shared config.
    failurePolicy: Fail
    # A later webhook may put the shared Secret back.
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 10
    objectSelector:
      matchLabels:
        kindling.dev/per-machine: "true"
    rules:
      - apiGroups: [machine.openshift.io]
        apiVersions: [v1beta1]
        resources: [machines]
        operations: [CREATE]
    clientConfig:
      service:
        namespace: {{ quote .Release.Namespace }}
        name: kindling-webhook
        path: /machines
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kindling.metadata" (list . "webhook") | nindent 2 }}
spec:
  selector:
    {{- include "kindling.labels" "secretgen" | nindent 4 }}
  ports:
    - {port: 443, targetPort: webhook}
{{- $who := dict "root" . "account" "secretgen" "name" "webhook" }}
{{- include "kindling.grant" (merge (dict "rules" (include "kindling.rules.webhookConfig" .)) $who) }}
{{- include "kindling.grant" (merge (dict "namespace" .Release.Namespace "rules" (include "kindling.rules.webhookSecret" .)) $who) }}
{{- end }}
