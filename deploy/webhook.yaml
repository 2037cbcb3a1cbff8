# Gives each new Machine labelled kindling.dev/per-machine: "true" a Secret of its own.
# docs/providers/machine-api.md has the controller's flags. The controller fills in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kindling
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
        namespace: kindling-system
        name: kindling-webhook
        path: /machines
---
apiVersion: v1
kind: Service
metadata:
  name: kindling-webhook
  namespace: kindling-system
spec:
  selector:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: secretgen
  ports:
    - port: 443
      targetPort: 9443
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kindling-webhook
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kindling]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kindling-webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kindling-webhook
subjects:
  - kind: ServiceAccount
    name: kindling-secretgen
    namespace: kindling-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kindling-webhook
  namespace: kindling-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kindling-webhook]
    verbs: [list, watch, patch]
  # Kubernetes cannot limit this verb to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kindling-webhook
  namespace: kindling-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kindling-webhook
subjects:
  - kind: ServiceAccount
    name: kindling-secretgen
    namespace: kindling-system
