{{- $derived := include "kindling.derived" . | fromYaml }}
{{- range $name := list "secretgen" "mcs" }}
{{- $own := get $.Values $name }}
{{- $server := eq $name "mcs" }}
{{- $onHost := and $server (eq $.Values.expose.type "HostNetwork") }}
{{- with $.Values }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kindling.metadata" (list $ $name) | nindent 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kindling.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kindling.labels" $name | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kindling.metadata" (list $ $name) | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  {{- if $onHost }}
  # A further pod may find no node with the port free.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "kindling.labels" $name | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kindling.labels" $name | nindent 8 }}
        {{- with include "kindling.podValue" (list $ $name "podLabels") }}
        {{- nindent 8 . }}
        {{- end }}
      {{- with include "kindling.podValue" (list $ $name "podAnnotations") }}
      annotations:
        {{- nindent 8 . }}
      {{- end }}
    spec:
      serviceAccountName: kindling-{{ $name }}
      # Their variables would be named KINDLING_*, like the daemons' settings.
      enableServiceLinks: false
      {{- if $onHost }}
      hostNetwork: true
      {{- end }}
      {{- if $server }}
      # A reply that is cut ends a boot, so slow ones get time to finish.
      terminationGracePeriodSeconds: {{ add .mcs.shutdownDelaySeconds 110 }}
      {{- end }}
      {{- with .priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ toJson .nodeSelector }}
      {{- with include "kindling.podValue" (list $ $name "affinity") }}
      affinity:
        {{- nindent 8 . }}
      {{- end }}
      tolerations:
        {{- toYaml .tolerations | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kindling.labels" $name | nindent 14 }}
      # The user is the image's, since OpenShift refuses a pod that names one outside its namespace's range.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $name }}
          image: {{ list (printf "%s:%s" .image.repository (.image.tag | default $.Chart.AppVersion)) .image.digest | compact | join "@" | quote }}
          imagePullPolicy: {{ .image.pullPolicy }}
          args:
            - {{ $name }}
            {{- if $server }}
            - start
            - --listen={{ .listenAddress }}:{{ .mcs.port }}
            - --shutdown-delay={{ .mcs.shutdownDelaySeconds }}s
            {{- if .netboot.assets }}
            - --assets=/assets
            {{- end }}
            {{- if .netboot.url }}
            - --netboot-listen={{ .listenAddress }}:{{ .netboot.port }}
            - --netboot-url={{ .netboot.url }}
            {{- range .netboot.allow }}
            - {{ print "--netboot-allow=" . | quote }}
            {{- end }}
            {{- end }}
            {{- else }}
            {{- range .extraNames }}
            - {{ print "--san=" . | quote }}
            {{- end }}
            {{- with .outsideCA.bundle }}
            - --ca-from={{ . }}
            {{- end }}
            {{- if .webhook }}
            - --webhook-listen={{ .listenAddress }}:9443
            - --webhook-host=kindling-webhook.{{ $.Release.Namespace }}.svc
            - --webhook-config={{ $.Release.Name }}
            {{- end }}
            {{- end }}
            - --metrics-listen={{ .listenAddress }}:{{ .metrics.port }}
            - --system-namespace={{ $.Release.Namespace }}
            {{- range $derived.pools }}
            - --pool-namespace={{ . }}
            {{- end }}
            {{- range .watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- if .allNamespaces }}
            - --all-namespaces
            {{- end }}
            {{- with .outsideCA.tlsSecret }}
            - --tls-secret={{ . }}
            {{- end }}
            - --secret-sources={{ .secretSources }}
            {{- if ne .log.level "info" }}
            - --log-level={{ .log.level }}
            {{- end }}
            {{- if ne .log.format "text" }}
            - --log-format={{ .log.format }}
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # Kustomize can patch a variable by name, but not an argument.
          env:
            {{- if $server }}
            - {name: KINDLING_OPENSHIFT_JOIN, value: {{ quote .openshiftJoin }}}
            {{- else }}
            - {name: KINDLING_URL, value: {{ quote .url }}}
            {{- end }}
            {{- range $own.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .metrics.port }}}
            {{- if $server }}
            - {name: https, containerPort: {{ .mcs.port }}}
            {{- if .netboot.url }}
            - {name: netboot, containerPort: {{ .netboot.port }}}
            {{- end }}
            {{- else if .webhook }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if and $server .netboot.assets }}
          volumeMounts:
            - {name: assets, mountPath: /assets, readOnly: true}
      volumes:
        - {{ merge (dict "name" "assets") .netboot.assets | toJson }}
          {{- end }}
{{- end }}
{{- end }}
