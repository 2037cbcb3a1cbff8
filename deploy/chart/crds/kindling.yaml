# Made by scripts/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bootconfigs.kindling.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    cluster.x-k8s.io/v1beta1: v1alpha1
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: kindling.dev
  scope: Namespaced
  names:
    kind: BootConfig
    listKind: BootConfigList
    plural: bootconfigs
    singular: bootconfig
    shortNames:
    - bootcfg
    categories:
    - kindling
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        description: The first-boot configuration of one machine, or of many when it is shared. Kindling keeps a user-data Secret for it, which points at the rendered Ignition config.
        properties:
          spec:
            type: object
            properties:
              pool:
                type: string
                description: The MachineConfigPool whose config is the first layer. Optional.
                x-kubernetes-validations:
                - rule: "self != ''"
                  message: name a pool, or remove the field
              shared:
                type: boolean
                description: One pointer for many machines, whose token never ends by itself. It cannot be changed.
              approved:
                type: boolean
                description: Lets the machine boot where a profile has requireApproval. It is taken back when the pool changes.
              requiredProfiles:
                type: array
                items:
                  type: string
                description: The machine waits at 503 until these BootProfiles exist and apply to it.
              hostname:
                type: string
                description: The machine's hostname, written to /etc/hostname.
                maxLength: 1024
                x-kubernetes-validations:
                - rule: "size(self) <= (self.endsWith('.') ? 65 : 64) && self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
                  message: use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com
              os:
                type: string
                enum:
                - CoreOS
                - Flatcar
                description: "Which files time and network become. CoreOS (Fedora, RHEL and CentOS Stream CoreOS): chrony and NetworkManager. Flatcar: timesyncd and networkd. Default: CoreOS."
              time:
                type: object
                properties:
                  servers:
                    type: array
                    items:
                      type: string
                      maxLength: 1024
                      x-kubernetes-validations:
                      - rule: "self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                        message: give one name or address in each item, with no port or options
                    description: Names or addresses of NTP servers.
                    maxItems: 256
                  pools:
                    type: array
                    items:
                      type: string
                      maxLength: 1024
                      x-kubernetes-validations:
                      - rule: "self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                        message: give one name or address in each item, with no port or options
                    description: Names of NTP pools, each of which resolves to several servers.
                    maxItems: 256
                  useDHCP:
                    type: boolean
                    description: "Keep the time servers that DHCP offers. Default: true."
                  nts:
                    type: boolean
                    description: "Authenticate the servers and pools with Network Time Security. Default: false."
                  waitForSync:
                    type: string
                    description: "Hold the kubelet until the clock is synchronised, for at most this long, such as 2m. Default: 0s."
                    pattern: "^([0-9]{1,9}[smhd])+$"
                description: Where the machine gets its time from.
              network:
                type: object
                properties:
                  nmstate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The desired state, in NMState's format. Interfaces merge across layers by name, and routes add up.
                  interfaces:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The interface's name in nmstate.
                          type: string
                        macAddress:
                          description: Its MAC address, such as 52:54:00:aa:bb:cc.
                          type: string
                          maxLength: 256
                          x-kubernetes-validations:
                          - rule: "self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')"
                            message: write six pairs of hex digits, as in 52:54:00:aa:bb:cc
                      required:
                      - name
                      - macAddress
                    description: Interfaces to match by MAC address, whatever the kernel calls them.
                    maxItems: 1024
                  keyfiles:
                    type: object
                    description: Your own NetworkManager keyfiles, by name. They are checked and passed through.
                    additionalProperties:
                      type: string
                description: The machine's network.
              sshAuthorizedKeys:
                type: array
                items:
                  type: string
                  maxLength: 8192
                  x-kubernetes-validations:
                  - rule: "self.matches('(ssh|ecdsa|sk)-')"
                    message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\""
                description: Public SSH keys for the user core. The keys of all layers add up.
                maxItems: 512
              proxy:
                type: object
                properties:
                  httpProxy:
                    type: string
                    description: The proxy for http URLs, such as http://proxy.example.com:3128.
                    x-kubernetes-validations:
                    - rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                      message: write it as http://HOST:PORT
                  httpsProxy:
                    type: string
                    description: The proxy for https URLs.
                    x-kubernetes-validations:
                    - rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                      message: write it as http://HOST:PORT
                  noProxy:
                    type: array
                    items:
                      type: string
                    description: Hosts, domains and address ranges to reach directly.
                description: An HTTP proxy, for Ignition's own fetches and for the host's services.
              trustBundle:
                type: string
                description: More root certificates for the host to trust, as PEM.
                x-kubernetes-validations:
                - rule: "self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')"
                  message: paste only PEM certificates, and never a key
              kernelArguments:
                type: array
                items:
                  type: string
                  maxLength: 4096
                  x-kubernetes-validations:
                  - rule: "!self.contains('\\n')"
                    message: give each argument as one list item, with no line break
                description: Kernel arguments, which need Ignition spec 3.3. Those of all layers add up.
                maxItems: 1024
              ignition:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Any Ignition config, merged over the earlier layers by Ignition's rules.
              ignitionFrom:
                type: array
                items:
                  type: object
                  properties:
                    secretKeyRef:
                      description: A key of a Secret. Give this or configMapKeyRef.
                      type: object
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        key:
                          description: The key that holds the config, as JSON or YAML.
                          type: string
                      required:
                      - name
                      - key
                    configMapKeyRef:
                      description: A key of a ConfigMap. Give this or secretKeyRef.
                      type: object
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        key:
                          description: The key that holds the config, as JSON or YAML.
                          type: string
                      required:
                      - name
                      - key
                  x-kubernetes-validations:
                  - rule: "has(self.secretKeyRef) != has(self.configMapKeyRef)"
                    message: give either secretKeyRef or configMapKeyRef
                description: "Secrets and ConfigMaps of this namespace, labelled kindling.dev/source: \"true\", that hold Ignition or a MachineConfig. They are merged in order, before this layer's ignition."
                maxItems: 64
              renderedConfig:
                type: string
                enum:
                - Current
                - Newest
                description: "Which rendered config to serve while the Machine Config Operator updates the pool. Default: Current."
              pointer:
                type: object
                properties:
                  ignitionVersion:
                    type: string
                    description: "The pointer's Ignition spec, which must not be newer than the boot image's. Default: 3.2.0."
                    enum:
                    - "2.2.0"
                    - "3.0.0"
                    - "3.1.0"
                    - "3.2.0"
                    - "3.3.0"
                    - "3.4.0"
                    - "3.5.0"
                    - "3.6.0"
                  compression:
                    type: string
                    enum:
                    - none
                    - gzip
                    description: "With gzip, the machine fetches its config compressed, which needs a pointer of spec 3.1.0 or later. Default: none."
                description: How the pointer in the user-data Secret is written.
              token:
                type: object
                properties:
                  expiresAfterFetch:
                    type: string
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    description: "How long after Ignition's first fetch, such as 30m. Never also keeps the token after the Node has joined, for a host that boots from the network every time. Default: 1h."
                  expiresAfterIssue:
                    type: string
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    description: "How long after it was issued, approved or rearmed, fetched or not. Default: Never."
                description: When the token ends. A shared token never ends by itself.
            description: What the machine boots with.
          status:
            type: object
            properties:
              phase:
                type: string
                enum:
                - Pending
                - Issued
                - Fetched
                - Joined
                - Expired
                description: A summary for display. Programs should read the conditions.
              dataSecretName:
                type: string
                description: The user-data Secret, in this namespace.
              ready:
                type: boolean
                description: "For Cluster API v1beta1: the Secret has been made. It is never taken back."
              initialization:
                type: object
                properties:
                  dataSecretCreated:
                    type: boolean
                    description: The Secret has been made, and the server can know its token.
                description: The same for Cluster API v1beta2.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    reason:
                      description: Why, as one stable word.
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation of the spec that this was worked out from.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                description: Ready says that the Secret is usable, and ConfigValid that the config can be served.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              issuedUnderCA:
                type: string
                description: The start of the fingerprint of the CA in the token's first pointer. A machine launched then still has it.
              firstFetch:
                type: object
                properties:
                  time:
                    type: string
                    description: When the download ended.
                    format: date-time
                  token:
                    type: string
                    description: "Which token it counts for: the start of its hash, and how often it had been rearmed."
                description: The fetch that started the token's clock.
              lastFetch:
                type: object
                properties:
                  time:
                    type: string
                    description: When the download ended.
                    format: date-time
                  address:
                    type: string
                    description: The IP address that it came from.
                  client:
                    type: string
                    description: The client's User-Agent, which names the release of Ignition.
                  ignitionVersion:
                    type: string
                    description: The Ignition spec that was served.
                  configHash:
                    type: string
                    description: Identifies the config that was served. It changes whenever the bytes do.
                  poolConfig:
                    type: string
                    description: "The state of the pool that it held: the rendered MachineConfig, or the pool's name and a hash."
                description: The latest complete download of the config by Ignition.
              lastRefusal:
                type: object
                properties:
                  time:
                    type: string
                    description: When the request came.
                    format: date-time
                  address:
                    type: string
                    description: The IP address that it came from.
                  reason:
                    type: string
                    description: Why it was refused, as one stable word.
                  message:
                    type: string
                    description: Why it was refused, and what to do about it.
                description: The latest request that got no config. Repeats of one reason are recorded every ten minutes.
            description: What has happened to the machine's first boot so far.
        x-kubernetes-validations:
        - rule: "(has(self.spec) && has(self.spec.shared) && self.spec.shared) == (has(oldSelf.spec) && has(oldSelf.spec.shared) && oldSelf.spec.shared)"
          message: spec.shared cannot change; make a new BootConfig
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pool
      type: string
      jsonPath: ".spec.pool"
    - name: Phase
      type: string
      jsonPath: ".status.phase"
    - name: Secret
      type: string
      jsonPath: ".status.dataSecretName"
    - name: Last fetch
      type: date
      jsonPath: ".status.lastFetch.time"
    - name: Age
      type: date
      jsonPath: ".metadata.creationTimestamp"
    - name: Config
      type: string
      jsonPath: ".status.lastFetch.configHash"
      priority: 1
    - name: Pool config
      type: string
      jsonPath: ".status.lastFetch.poolConfig"
      priority: 1
    - name: Ignition
      type: string
      jsonPath: ".status.lastFetch.client"
      priority: 1
    - name: Spec
      type: string
      jsonPath: ".status.lastFetch.ignitionVersion"
      priority: 1
    - name: CA
      type: string
      jsonPath: ".status.issuedUnderCA"
      priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bootprofiles.kindling.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
spec:
  group: kindling.dev
  scope: Namespaced
  names:
    kind: BootProfile
    listKind: BootProfileList
    plural: bootprofiles
    singular: bootprofile
    shortNames:
    - bootprof
    categories:
    - kindling
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        description: Settings for every BootConfig of this namespace that the selector matches. Profiles apply after the pool, in the order of their names, and before the BootConfig's own settings.
        properties:
          spec:
            type: object
            properties:
              selector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    description: Labels that must all be present, with these values.
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: The values, for In and NotIn.
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                        message: give values with In and NotIn, and none with Exists and DoesNotExist
                    description: Requirements that must all hold.
                    maxItems: 1024
                description: "Selects BootConfigs of this namespace by their labels. {} selects all of them."
              hostSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    description: Labels that must all be present, with these values.
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: The values, for In and NotIn.
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                        message: give values with In and NotIn, and none with Exists and DoesNotExist
                    description: Requirements that must all hold.
                    maxItems: 1024
                description: Selects machines by the labels of the BareMetalHost or Hardware that they were given. With selector, both must match.
              requireApproval:
                type: boolean
                description: The machines wait at 503 until they are approved. No other layer can waive this.
              hostname:
                type: string
                description: The machine's hostname, written to /etc/hostname.
                maxLength: 1024
                x-kubernetes-validations:
                - rule: "size(self) <= (self.endsWith('.') ? 65 : 64) && self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
                  message: use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com
              os:
                type: string
                enum:
                - CoreOS
                - Flatcar
                description: "Which files time and network become. CoreOS (Fedora, RHEL and CentOS Stream CoreOS): chrony and NetworkManager. Flatcar: timesyncd and networkd. Default: CoreOS."
              time:
                type: object
                properties:
                  servers:
                    type: array
                    items:
                      type: string
                      maxLength: 1024
                      x-kubernetes-validations:
                      - rule: "self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                        message: give one name or address in each item, with no port or options
                    description: Names or addresses of NTP servers.
                    maxItems: 256
                  pools:
                    type: array
                    items:
                      type: string
                      maxLength: 1024
                      x-kubernetes-validations:
                      - rule: "self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                        message: give one name or address in each item, with no port or options
                    description: Names of NTP pools, each of which resolves to several servers.
                    maxItems: 256
                  useDHCP:
                    type: boolean
                    description: "Keep the time servers that DHCP offers. Default: true."
                  nts:
                    type: boolean
                    description: "Authenticate the servers and pools with Network Time Security. Default: false."
                  waitForSync:
                    type: string
                    description: "Hold the kubelet until the clock is synchronised, for at most this long, such as 2m. Default: 0s."
                    pattern: "^([0-9]{1,9}[smhd])+$"
                description: Where the machine gets its time from.
              network:
                type: object
                properties:
                  nmstate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The desired state, in NMState's format. Interfaces merge across layers by name, and routes add up.
                  interfaces:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The interface's name in nmstate.
                          type: string
                        macAddress:
                          description: Its MAC address, such as 52:54:00:aa:bb:cc.
                          type: string
                          maxLength: 256
                          x-kubernetes-validations:
                          - rule: "self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')"
                            message: write six pairs of hex digits, as in 52:54:00:aa:bb:cc
                      required:
                      - name
                      - macAddress
                    description: Interfaces to match by MAC address, whatever the kernel calls them.
                    maxItems: 1024
                  keyfiles:
                    type: object
                    description: Your own NetworkManager keyfiles, by name. They are checked and passed through.
                    additionalProperties:
                      type: string
                description: The machine's network.
              sshAuthorizedKeys:
                type: array
                items:
                  type: string
                  maxLength: 8192
                  x-kubernetes-validations:
                  - rule: "self.matches('(ssh|ecdsa|sk)-')"
                    message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\""
                description: Public SSH keys for the user core. The keys of all layers add up.
                maxItems: 512
              proxy:
                type: object
                properties:
                  httpProxy:
                    type: string
                    description: The proxy for http URLs, such as http://proxy.example.com:3128.
                    x-kubernetes-validations:
                    - rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                      message: write it as http://HOST:PORT
                  httpsProxy:
                    type: string
                    description: The proxy for https URLs.
                    x-kubernetes-validations:
                    - rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                      message: write it as http://HOST:PORT
                  noProxy:
                    type: array
                    items:
                      type: string
                    description: Hosts, domains and address ranges to reach directly.
                description: An HTTP proxy, for Ignition's own fetches and for the host's services.
              trustBundle:
                type: string
                description: More root certificates for the host to trust, as PEM.
                x-kubernetes-validations:
                - rule: "self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')"
                  message: paste only PEM certificates, and never a key
              kernelArguments:
                type: array
                items:
                  type: string
                  maxLength: 4096
                  x-kubernetes-validations:
                  - rule: "!self.contains('\\n')"
                    message: give each argument as one list item, with no line break
                description: Kernel arguments, which need Ignition spec 3.3. Those of all layers add up.
                maxItems: 1024
              ignition:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Any Ignition config, merged over the earlier layers by Ignition's rules.
              ignitionFrom:
                type: array
                items:
                  type: object
                  properties:
                    secretKeyRef:
                      description: A key of a Secret. Give this or configMapKeyRef.
                      type: object
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        key:
                          description: The key that holds the config, as JSON or YAML.
                          type: string
                      required:
                      - name
                      - key
                    configMapKeyRef:
                      description: A key of a ConfigMap. Give this or secretKeyRef.
                      type: object
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        key:
                          description: The key that holds the config, as JSON or YAML.
                          type: string
                      required:
                      - name
                      - key
                  x-kubernetes-validations:
                  - rule: "has(self.secretKeyRef) != has(self.configMapKeyRef)"
                    message: give either secretKeyRef or configMapKeyRef
                description: "Secrets and ConfigMaps of this namespace, labelled kindling.dev/source: \"true\", that hold Ignition or a MachineConfig. They are merged in order, before this layer's ignition."
                maxItems: 64
              renderedConfig:
                type: string
                enum:
                - Current
                - Newest
                description: "Which rendered config to serve while the Machine Config Operator updates the pool. Default: Current."
              pointer:
                type: object
                properties:
                  ignitionVersion:
                    type: string
                    description: "The pointer's Ignition spec, which must not be newer than the boot image's. Default: 3.2.0."
                    enum:
                    - "2.2.0"
                    - "3.0.0"
                    - "3.1.0"
                    - "3.2.0"
                    - "3.3.0"
                    - "3.4.0"
                    - "3.5.0"
                    - "3.6.0"
                  compression:
                    type: string
                    enum:
                    - none
                    - gzip
                    description: "With gzip, the machine fetches its config compressed, which needs a pointer of spec 3.1.0 or later. Default: none."
                description: How the pointer in the user-data Secret is written.
              token:
                type: object
                properties:
                  expiresAfterFetch:
                    type: string
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    description: "How long after Ignition's first fetch, such as 30m. Never also keeps the token after the Node has joined, for a host that boots from the network every time. Default: 1h."
                  expiresAfterIssue:
                    type: string
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    description: "How long after it was issued, approved or rearmed, fetched or not. Default: Never."
                description: When the token ends. A shared token never ends by itself.
            description: Which machines the profile is for, and what it gives them.
            x-kubernetes-validations:
            - rule: "has(self.selector) || has(self.hostSelector)"
              message: "add a selector or a hostSelector; `selector: {}` selects every BootConfig of the namespace"
        required:
        - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bootconfigtemplates.kindling.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    cluster.x-k8s.io/v1beta1: v1alpha1
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: kindling.dev
  scope: Namespaced
  names:
    kind: BootConfigTemplate
    listKind: BootConfigTemplateList
    plural: bootconfigtemplates
    singular: bootconfigtemplate
    shortNames:
    - bootcfgtpl
    categories:
    - kindling
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        description: The pattern from which Cluster API makes a BootConfig for each Machine.
        properties:
          spec:
            type: object
            description: What Cluster API copies.
            properties:
              template:
                type: object
                description: The BootConfig to make.
                properties:
                  metadata:
                    type: object
                    description: The metadata of each BootConfig.
                    properties:
                      labels:
                        type: object
                        description: Labels, by which BootProfiles select it.
                        additionalProperties:
                          type: string
                      annotations:
                        type: object
                        description: Annotations.
                        additionalProperties:
                          type: string
                  spec:
                    type: object
                    properties:
                      pool:
                        type: string
                        description: The MachineConfigPool whose config is the first layer. Optional.
                        x-kubernetes-validations:
                        - rule: "self != ''"
                          message: name a pool, or remove the field
                      requiredProfiles:
                        type: array
                        items:
                          type: string
                        description: The machine waits at 503 until these BootProfiles exist and apply to it.
                      hostname:
                        type: string
                        description: The machine's hostname, written to /etc/hostname.
                        maxLength: 1024
                        x-kubernetes-validations:
                        - rule: "size(self) <= (self.endsWith('.') ? 65 : 64) && self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
                          message: use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com
                      os:
                        type: string
                        enum:
                        - CoreOS
                        - Flatcar
                        description: "Which files time and network become. CoreOS (Fedora, RHEL and CentOS Stream CoreOS): chrony and NetworkManager. Flatcar: timesyncd and networkd. Default: CoreOS."
                      time:
                        type: object
                        properties:
                          servers:
                            type: array
                            items:
                              type: string
                              maxLength: 1024
                              x-kubernetes-validations:
                              - rule: "self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                                message: give one name or address in each item, with no port or options
                            description: Names or addresses of NTP servers.
                            maxItems: 256
                          pools:
                            type: array
                            items:
                              type: string
                              maxLength: 1024
                              x-kubernetes-validations:
                              - rule: "self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                                message: give one name or address in each item, with no port or options
                            description: Names of NTP pools, each of which resolves to several servers.
                            maxItems: 256
                          useDHCP:
                            type: boolean
                            description: "Keep the time servers that DHCP offers. Default: true."
                          nts:
                            type: boolean
                            description: "Authenticate the servers and pools with Network Time Security. Default: false."
                          waitForSync:
                            type: string
                            description: "Hold the kubelet until the clock is synchronised, for at most this long, such as 2m. Default: 0s."
                            pattern: "^([0-9]{1,9}[smhd])+$"
                        description: Where the machine gets its time from.
                      network:
                        type: object
                        properties:
                          nmstate:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: The desired state, in NMState's format. Interfaces merge across layers by name, and routes add up.
                          interfaces:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: The interface's name in nmstate.
                                  type: string
                                macAddress:
                                  description: Its MAC address, such as 52:54:00:aa:bb:cc.
                                  type: string
                                  maxLength: 256
                                  x-kubernetes-validations:
                                  - rule: "self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')"
                                    message: write six pairs of hex digits, as in 52:54:00:aa:bb:cc
                              required:
                              - name
                              - macAddress
                            description: Interfaces to match by MAC address, whatever the kernel calls them.
                            maxItems: 1024
                          keyfiles:
                            type: object
                            description: Your own NetworkManager keyfiles, by name. They are checked and passed through.
                            additionalProperties:
                              type: string
                        description: The machine's network.
                      sshAuthorizedKeys:
                        type: array
                        items:
                          type: string
                          maxLength: 8192
                          x-kubernetes-validations:
                          - rule: "self.matches('(ssh|ecdsa|sk)-')"
                            message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\""
                        description: Public SSH keys for the user core. The keys of all layers add up.
                        maxItems: 512
                      proxy:
                        type: object
                        properties:
                          httpProxy:
                            type: string
                            description: The proxy for http URLs, such as http://proxy.example.com:3128.
                            x-kubernetes-validations:
                            - rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                              message: write it as http://HOST:PORT
                          httpsProxy:
                            type: string
                            description: The proxy for https URLs.
                            x-kubernetes-validations:
                            - rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                              message: write it as http://HOST:PORT
                          noProxy:
                            type: array
                            items:
                              type: string
                            description: Hosts, domains and address ranges to reach directly.
                        description: An HTTP proxy, for Ignition's own fetches and for the host's services.
                      trustBundle:
                        type: string
                        description: More root certificates for the host to trust, as PEM.
                        x-kubernetes-validations:
                        - rule: "self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')"
                          message: paste only PEM certificates, and never a key
                      kernelArguments:
                        type: array
                        items:
                          type: string
                          maxLength: 4096
                          x-kubernetes-validations:
                          - rule: "!self.contains('\\n')"
                            message: give each argument as one list item, with no line break
                        description: Kernel arguments, which need Ignition spec 3.3. Those of all layers add up.
                        maxItems: 1024
                      ignition:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Any Ignition config, merged over the earlier layers by Ignition's rules.
                      ignitionFrom:
                        type: array
                        items:
                          type: object
                          properties:
                            secretKeyRef:
                              description: A key of a Secret. Give this or configMapKeyRef.
                              type: object
                              properties:
                                name:
                                  description: The object's name.
                                  type: string
                                key:
                                  description: The key that holds the config, as JSON or YAML.
                                  type: string
                              required:
                              - name
                              - key
                            configMapKeyRef:
                              description: A key of a ConfigMap. Give this or secretKeyRef.
                              type: object
                              properties:
                                name:
                                  description: The object's name.
                                  type: string
                                key:
                                  description: The key that holds the config, as JSON or YAML.
                                  type: string
                              required:
                              - name
                              - key
                          x-kubernetes-validations:
                          - rule: "has(self.secretKeyRef) != has(self.configMapKeyRef)"
                            message: give either secretKeyRef or configMapKeyRef
                        description: "Secrets and ConfigMaps of this namespace, labelled kindling.dev/source: \"true\", that hold Ignition or a MachineConfig. They are merged in order, before this layer's ignition."
                        maxItems: 64
                      renderedConfig:
                        type: string
                        enum:
                        - Current
                        - Newest
                        description: "Which rendered config to serve while the Machine Config Operator updates the pool. Default: Current."
                      pointer:
                        type: object
                        properties:
                          ignitionVersion:
                            type: string
                            description: "The pointer's Ignition spec, which must not be newer than the boot image's. Default: 3.2.0."
                            enum:
                            - "2.2.0"
                            - "3.0.0"
                            - "3.1.0"
                            - "3.2.0"
                            - "3.3.0"
                            - "3.4.0"
                            - "3.5.0"
                            - "3.6.0"
                          compression:
                            type: string
                            enum:
                            - none
                            - gzip
                            description: "With gzip, the machine fetches its config compressed, which needs a pointer of spec 3.1.0 or later. Default: none."
                        description: How the pointer in the user-data Secret is written.
                      token:
                        type: object
                        properties:
                          expiresAfterFetch:
                            type: string
                            pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                            description: "How long after Ignition's first fetch, such as 30m. Never also keeps the token after the Node has joined, for a host that boots from the network every time. Default: 1h."
                          expiresAfterIssue:
                            type: string
                            pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                            description: "How long after it was issued, approved or rearmed, fetched or not. Default: Never."
                        description: When the token ends. A shared token never ends by itself.
                    description: What the machine boots with.
            required:
            - template
