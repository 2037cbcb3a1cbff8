# Made by scripts/generate. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kindling-secretgen
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: secretgen
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kindling
      app.kubernetes.io/component: secretgen
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kindling-mcs
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: mcs
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kindling
      app.kubernetes.io/component: mcs
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kindling-secretgen
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: secretgen
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kindling-mcs
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: mcs
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kindling-secretgen-addresses
rules:
  - {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims, ipaddresses], verbs: [list, watch]}
  - {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims], verbs: [create, patch, delete]}
  # A claim blocks the deletion of its BootConfig, which OpenShift counts as setting a finalizer.
  - {apiGroups: [kindling.dev], resources: [bootconfigs/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kindling-mcs-addresses
rules:
  - {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims, ipaddresses], verbs: [list, watch]}
---
# Lets Cluster API's manager copy templates into BootConfigs, and own them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kindling-cluster-api
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
- apiGroups: [kindling.dev]
  resources: [bootconfigs, bootconfigtemplates]
  verbs: [create, delete, get, list, patch, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kindling-secretgen-machines
rules:
  - {apiGroups: [kindling.dev], resources: [bootconfigs, bootprofiles], verbs: [list, watch]}
  - {apiGroups: [kindling.dev], resources: [bootconfigs/status], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list, watch]}
  - {apiGroups: [tinkerbell.org], resources: [hardware], verbs: [list, watch]}
  - {apiGroups: [agent-install.openshift.io], resources: [nmstateconfigs], verbs: [list, watch]}
  # It notes the pool beside an approval, which the approval policy counts as approving.
  - {apiGroups: [kindling.dev], resources: [bootconfigs], verbs: [create, patch, delete, approve]}
  - {apiGroups: [kindling.dev], resources: [bootprofiles/status], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [machine.openshift.io], resources: [machines], verbs: [get, list, watch, patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines, clusters], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kindling-mcs-machines
rules:
  - {apiGroups: [kindling.dev], resources: [bootconfigs, bootprofiles], verbs: [list, watch]}
  - {apiGroups: [kindling.dev], resources: [bootconfigs/status], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list, watch]}
  - {apiGroups: [tinkerbell.org], resources: [hardware], verbs: [list, watch]}
  - {apiGroups: [agent-install.openshift.io], resources: [nmstateconfigs], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kindling-secretgen-addresses
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kindling-secretgen-addresses}
subjects:
  - {kind: ServiceAccount, name: kindling-secretgen, namespace: "kindling-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kindling-mcs-addresses
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kindling-mcs-addresses}
subjects:
  - {kind: ServiceAccount, name: kindling-mcs, namespace: "kindling-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kindling-secretgen-machines
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kindling-secretgen-machines}
subjects:
  - {kind: ServiceAccount, name: kindling-secretgen, namespace: "kindling-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kindling-mcs-machines
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kindling-mcs-machines}
subjects:
  - {kind: ServiceAccount, name: kindling-mcs, namespace: "kindling-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kindling-mcs-certificate
  namespace: kindling-system
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: ["kindling-serving"], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kindling-secretgen-system
  namespace: kindling-system
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kindling], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [kindling-ca, kindling-serving], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kindling-ca], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kindling-mcs-certificate
  namespace: kindling-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kindling-mcs-certificate}
subjects:
  - {kind: ServiceAccount, name: kindling-mcs, namespace: "kindling-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kindling-secretgen-system
  namespace: kindling-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kindling-secretgen-system}
subjects:
  - {kind: ServiceAccount, name: kindling-secretgen, namespace: "kindling-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: kindling-mcs
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: mcs
spec:
  type: LoadBalancer
  # Local keeps the machine's own address for the boot history.
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: mcs
  ports:
    - {name: https, port: ${KINDLING_PORT:=443}, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  name: kindling-metrics
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # A daemon that is not ready is the one to look at.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: kindling
  ports:
    - {name: metrics, port: 9480, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kindling-secretgen
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: secretgen
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: kindling
      app.kubernetes.io/component: secretgen
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kindling
        app.kubernetes.io/component: secretgen
    spec:
      serviceAccountName: kindling-secretgen
      # Their variables would be named KINDLING_*, like the daemons' settings.
      enableServiceLinks: false
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kindling
              app.kubernetes.io/component: secretgen
      # The user is the image's, since OpenShift refuses a pod that names one outside its namespace's range.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: "${KINDLING_IMAGE}"
          imagePullPolicy: IfNotPresent
          args:
            - secretgen
            - --metrics-listen=[::]:9480
            - --all-namespaces
            - --secret-sources=true
          # Kustomize can patch a variable by name, but not an argument.
          env:
            - {name: KINDLING_SYSTEM_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: KINDLING_URL, value: "${KINDLING_URL}"}
          ports:
            - {name: metrics, containerPort: 9480}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kindling-mcs
  namespace: "kindling-system"
  labels:
    app.kubernetes.io/name: kindling
    app.kubernetes.io/component: mcs
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: kindling
      app.kubernetes.io/component: mcs
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kindling
        app.kubernetes.io/component: mcs
    spec:
      serviceAccountName: kindling-mcs
      # Their variables would be named KINDLING_*, like the daemons' settings.
      enableServiceLinks: false
      # A reply that is cut ends a boot, so slow ones get time to finish.
      terminationGracePeriodSeconds: 120
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kindling
              app.kubernetes.io/component: mcs
      # The user is the image's, since OpenShift refuses a pod that names one outside its namespace's range.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mcs
          image: "${KINDLING_IMAGE}"
          imagePullPolicy: IfNotPresent
          args:
            - mcs
            - start
            - --listen=[::]:8443
            - --shutdown-delay=10s
            - --metrics-listen=[::]:9480
            - --all-namespaces
            - --secret-sources=true
          # Kustomize can patch a variable by name, but not an argument.
          env:
            - {name: KINDLING_SYSTEM_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: KINDLING_OPENSHIFT_JOIN, value: "false"}
          ports:
            - {name: metrics, containerPort: 9480}
            - {name: https, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
