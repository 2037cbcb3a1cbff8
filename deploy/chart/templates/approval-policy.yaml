{{- if .Values.approvalPolicy }}
# Makes approving a machine a right of its own: the verb `approve` on bootconfigs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-approval
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kindling.dev]
        apiVersions: ["*"]
        resources: [bootconfigs]
        operations: [CREATE, UPDATE]
  variables:
    - name: approved
      expression: object.?spec.?approved.orValue(false)
    - name: wasApproved
      expression: oldObject != null && oldObject.?spec.?approved.orValue(false)
    - name: noted
      expression: object.metadata.?annotations[?'kindling.dev/approved-pool']
    - name: sameNote
      expression: variables.noted == oldObject.metadata.?annotations[?'kindling.dev/approved-pool']
    - name: samePool
      expression: object.?spec.?pool.orValue('') == oldObject.?spec.?pool.orValue('')
    # Once the pool is noted, a change of pool voids the approval. Before that, it would carry the approval along.
    - name: sameApproval
      expression: variables.wasApproved && variables.sameNote && (variables.noted.hasValue() || variables.samePool)
  validations:
    - expression: >-
        !variables.approved || variables.sameApproval || authorizer.requestResource.check('approve').allowed()
      reason: Forbidden
      message: >-
        giving approval (spec.approved, or the annotation kindling.dev/approved-pool) needs the verb approve
        on bootconfigs; set spec.approved to false, or ask for the ClusterRole {{ .Release.Name }}-approver
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-approval
spec:
  policyName: {{ .Release.Name }}-approval
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-approver
rules:
  - apiGroups: [kindling.dev]
    resources: [bootconfigs]
    verbs: [get, list, watch, patch, approve]
{{- end }}
