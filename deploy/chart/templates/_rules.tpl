{{/* What a daemon may do in each namespace that it serves. Takes root and account. */}}
{{- define "kindling.rules.machines" }}
- {apiGroups: [kindling.dev], resources: [bootconfigs, bootprofiles], verbs: [list, watch]}
- {apiGroups: [kindling.dev], resources: [bootconfigs/status], verbs: [patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
- {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list, watch]}
- {apiGroups: [tinkerbell.org], resources: [hardware], verbs: [list, watch]}
- {apiGroups: [agent-install.openshift.io], resources: [nmstateconfigs], verbs: [list, watch]}
{{- if eq .account "secretgen" }}
# It notes the pool beside an approval, which the approval policy counts as approving.
- {apiGroups: [kindling.dev], resources: [bootconfigs], verbs: [create, patch, delete, approve]}
- {apiGroups: [kindling.dev], resources: [bootprofiles/status], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [machine.openshift.io], resources: [machines], verbs: [get, list, watch, patch]}
- {apiGroups: [cluster.x-k8s.io], resources: [machines, clusters], verbs: [list, watch]}
{{- else if or .root.Values.secretSources .root.Values.netboot.url .root.Values.netboot.assets }}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "kindling.rules.pools" }}
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigpools, machineconfigs, controllerconfigs, machineosconfigs, machineosbuilds]
  verbs: [list, watch]
{{- end }}

{{/* What the controller keeps in the release's namespace. Kubernetes cannot limit `create` to a name. */}}
{{- define "kindling.rules.system" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kindling], verbs: [get, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
{{- if not .Values.outsideCA.bundle }}
- {apiGroups: [""], resources: [secrets], resourceNames: [kindling-ca, kindling-serving], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [kindling-ca], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [create]}
{{- else }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [kindling-ca], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}
{{- end }}

{{/* Each machine's token is bound to an empty Secret, whose deletion ends it. */}}
{{- define "kindling.rules.joinTokens" }}
- {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [node-bootstrapper], verbs: [create]}
- {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
{{- end }}

{{- define "kindling.rules.webhookSecret" }}
- {apiGroups: [""], resources: [secrets], resourceNames: [kindling-webhook], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
{{- end }}

{{- define "kindling.rules.webhookConfig" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [{{ quote .Release.Name }}]
  verbs: [list, watch, patch]
{{- end }}
