# Made by scripts/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta1: v1alpha1
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: bootconfigs.kindling.dev
spec:
  group: kindling.dev
  names:
    categories:
    - kindling
    kind: BootConfig
    listKind: BootConfigList
    plural: bootconfigs
    shortNames:
    - bootcfg
    singular: bootconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.pool"
      name: Pool
      type: string
    - jsonPath: ".status.phase"
      name: Phase
      type: string
    - jsonPath: ".status.dataSecretName"
      name: Secret
      type: string
    - jsonPath: ".status.lastFetch.time"
      name: Last fetch
      type: date
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".status.problem"
      name: Problem
      type: string
    - jsonPath: ".status.lastFetch.configHash"
      name: Config
      priority: 1
      type: string
    - jsonPath: ".status.lastFetch.poolConfig"
      name: Pool config
      priority: 1
      type: string
    - jsonPath: ".status.lastFetch.client"
      name: Ignition
      priority: 1
      type: string
    - jsonPath: ".status.lastFetch.ignitionVersion"
      name: Spec
      priority: 1
      type: string
    - jsonPath: ".status.issuedUnderCA"
      name: CA
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The first-boot configuration of one machine, or of many when it is shared. Kindling keeps a user-data Secret for it, which points at the rendered Ignition config.
        properties:
          spec:
            description: What the machine boots with.
            properties:
              approved:
                description: Lets the machine boot where a profile has requireApproval. It is taken back when the pool changes.
                type: boolean
              butane:
                description: A Butane config of the variant fcos, flatcar or openshift. It is merged after ignitionFrom and before ignition.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              files:
                description: Files to write. They merge across layers by path.
                items:
                  properties:
                    content:
                      description: The file's text. Give this or contentFrom, unless the item only changes an earlier layer's mode or owner.
                      type: string
                    contentFrom:
                      description: "Where the file's bytes are kept. A Secret or ConfigMap needs the label kindling.dev/source: \"true\"."
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          properties:
                            key:
                              description: The key that holds the content.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - name
                          - key
                          type: object
                        file:
                          description: A file, relative to this manifest. It works only in a folder, and not on a cluster.
                          type: string
                        secretKeyRef:
                          description: A key of a Secret. Give one of secretKeyRef, configMapKeyRef and file.
                          properties:
                            key:
                              description: The key that holds the content.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - name
                          - key
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give either secretKeyRef or configMapKeyRef, or else file
                        rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1"
                    mode:
                      description: "The file's mode in octal, as 0644 or \"0644\". Default: 0644, or 0600 for a Secret's content."
                      x-kubernetes-int-or-string: true
                    owner:
                      description: "The file's owner, as USER or USER:GROUP, by name or number. Default: root."
                      type: string
                    path:
                      description: The file's absolute path on the machine.
                      maxLength: 4096
                      type: string
                      x-kubernetes-validations:
                      - message: give an absolute path, such as /etc/motd
                        rule: "self.contains('{') || self.startsWith('/')"
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: give either content or contentFrom
                    rule: "!(has(self.content) && has(self.contentFrom))"
                maxItems: 1024
                type: array
              hostname:
                description: The machine's hostname, written to /etc/hostname.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com
                  rule: "self.contains('{') || size(self) <= (self.endsWith('.') ? 65 : 64) && self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
              ignition:
                description: Any Ignition config, merged over the earlier layers by Ignition's rules.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              ignitionFrom:
                description: "Files, or Secrets and ConfigMaps of this namespace labelled kindling.dev/source: \"true\", that hold Ignition, Butane or a MachineConfig. They are merged in order, before this layer's ignition."
                items:
                  properties:
                    configMapKeyRef:
                      description: A key of a ConfigMap.
                      properties:
                        key:
                          description: The key that holds the content.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    file:
                      description: A file, relative to this manifest. It works only in a folder, and not on a cluster.
                      type: string
                    secretKeyRef:
                      description: A key of a Secret. Give one of secretKeyRef, configMapKeyRef and file.
                      properties:
                        key:
                          description: The key that holds the content.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      - key
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give either secretKeyRef or configMapKeyRef, or else file
                    rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1"
                maxItems: 64
                type: array
              join:
                description: Gives the machine a short-lived token of its own, with which it joins its cluster.
                properties:
                  kubeadm:
                    description: "Join as a worker with kubeadm. Under Cluster API, {} is enough."
                    properties:
                      kubeconfigSecretRef:
                        description: "A Secret of this namespace, labelled kindling.dev/source: \"true\", with a kubeconfig for the cluster to join. Default: that of the Cluster API Machine's Cluster."
                        properties:
                          key:
                            description: "The key that holds the kubeconfig. Default: value."
                            type: string
                          name:
                            description: The Secret's name.
                            type: string
                        required:
                        - name
                        type: object
                      nodeRegistration:
                        description: As in kubeadm's JoinConfiguration. It merges across layers field by field.
                        properties:
                          criSocket:
                            description: "The container runtime's socket, such as unix:///var/run/crio/crio.sock. Default: the one that kubeadm finds."
                            type: string
                          ignorePreflightErrors:
                            description: The preflight checks whose errors are only warnings.
                            items:
                              type: string
                            type: array
                          imagePullPolicy:
                            anyOf:
                            - enum:
                              - Always
                              - IfNotPresent
                              - Never
                            - pattern: "[{]"
                            description: "When kubeadm pulls images. Default: IfNotPresent."
                            type: string
                          imagePullSerial:
                            description: "Whether kubeadm pulls images one at a time. It needs Kubernetes 1.31. Default: true."
                            type: boolean
                          kubeletExtraArgs:
                            description: Flags for the kubelet, as a list of name and value or as a map. They merge across layers by name, and an empty value takes a flag back.
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: "The Node's name. Default: the hostname."
                            type: string
                          taints:
                            description: The taints that the Node starts with.
                            items:
                              properties:
                                effect:
                                  anyOf:
                                  - enum:
                                    - NoSchedule
                                    - PreferNoSchedule
                                    - NoExecute
                                  - pattern: "[{]"
                                  description: What happens to pods that do not tolerate it.
                                  type: string
                                key:
                                  description: The taint's key.
                                  type: string
                                value:
                                  description: The taint's value.
                                  type: string
                              required:
                              - key
                              - effect
                              type: object
                            type: array
                        type: object
                    type: object
                  openshift:
                    description: Put a token of this machine's own into a managed pool's kubeconfig, in place of the shared one.
                    properties: {}
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "give either `kubeadm: {}` or `openshift: {}`"
                  rule: "has(self.kubeadm) != has(self.openshift)"
              kernelArguments:
                description: Kernel arguments, which need Ignition spec 3.3. Those of all layers add up.
                items:
                  maxLength: 4096
                  type: string
                  x-kubernetes-validations:
                  - message: give each argument as one list item, with no line break
                    rule: "self.contains('{') || !self.contains('\\n')"
                maxItems: 1024
                type: array
              netboot:
                description: How the machine starts from the network or from an ISO. It merges across layers field by field.
                properties:
                  args:
                    description: More arguments for the live kernel. The installed system takes kernelArguments.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 256
                    type: array
                  initrd:
                    description: The live initramfs and any further ones, each as a path or a URL.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 16
                    type: array
                  installDevice:
                    description: The disk to install to, such as /dev/sda, which is overwritten. Without it, the machine runs live.
                    maxLength: 1024
                    type: string
                  installMirror:
                    description: "The URL from which Flatcar's installer downloads VERSION/flatcar_production_image.bin.bz2 and its signature. Default: Flatcar's own server."
                    maxLength: 1024
                    type: string
                  iso:
                    description: CoreOS's live ISO, as a path under --assets.
                    maxLength: 1024
                    type: string
                  kernel:
                    description: The live kernel, as a path under --assets or an http or https URL.
                    maxLength: 1024
                    type: string
                  macAddress:
                    description: The MAC address that the machine boots with, besides those of its network and its host inventory.
                    maxLength: 256
                    type: string
                  rootfs:
                    description: CoreOS's live root filesystem, as a path or a URL.
                    maxLength: 1024
                    type: string
                type: object
              network:
                description: The machine's network.
                properties:
                  addressesFromPools:
                    description: Addresses to claim from pools of Cluster API's IPAM, on a cluster only. Those of all layers add up.
                    items:
                      properties:
                        interface:
                          description: The interface of nmstate that gets the address. If no layer lists it, it is made as Ethernet.
                          type: string
                        poolRef:
                          description: The pool. One pool gives one address, so dual stack takes two items.
                          properties:
                            apiGroup:
                              description: The pool's API group, such as ipam.cluster.x-k8s.io.
                              type: string
                            kind:
                              description: The pool's kind, such as InClusterIPPool.
                              type: string
                            name:
                              description: The pool's name.
                              type: string
                          required:
                          - apiGroup
                          - kind
                          - name
                          type: object
                      required:
                      - interface
                      - poolRef
                      type: object
                    maxItems: 32
                    type: array
                  interfaces:
                    description: Interfaces to match by MAC address, whatever the kernel calls them.
                    items:
                      properties:
                        macAddress:
                          description: Its MAC address, such as 52:54:00:aa:bb:cc.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write six pairs of hex digits, as in 52:54:00:aa:bb:cc
                            rule: "self.contains('{') || self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')"
                        name:
                          description: The interface's name in nmstate.
                          type: string
                      required:
                      - name
                      - macAddress
                      type: object
                    maxItems: 1024
                    type: array
                  keyfiles:
                    additionalProperties:
                      type: string
                    description: Your own NetworkManager keyfiles, by name. They are checked and passed through.
                    type: object
                  nmstate:
                    description: The desired state, in NMState's format. Interfaces merge across layers by name, and routes add up.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              os:
                anyOf:
                - enum:
                  - CoreOS
                  - Flatcar
                - pattern: "[{]"
                description: "Which files time and network become. CoreOS (Fedora, RHEL and CentOS Stream CoreOS): chrony and NetworkManager. Flatcar: timesyncd and networkd. Default: CoreOS."
                type: string
              pointer:
                description: How the pointer in the user-data Secret is written.
                properties:
                  compression:
                    description: "With gzip, the machine fetches its config compressed, which needs a pointer of spec 3.1.0 or later. Default: none."
                    enum:
                    - none
                    - gzip
                    type: string
                  ignitionVersion:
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
                    type: string
                type: object
              pool:
                description: The MachineConfigPool whose config is the first layer. Optional.
                type: string
                x-kubernetes-validations:
                - message: name a pool, or remove the field
                  rule: "self != ''"
              proxy:
                description: An HTTP proxy, for Ignition's own fetches and for the host's services.
                properties:
                  httpProxy:
                    description: The proxy for http URLs, such as http://proxy.example.com:3128.
                    type: string
                    x-kubernetes-validations:
                    - message: write it as http://HOST:PORT
                      rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                  httpsProxy:
                    description: The proxy for https URLs.
                    type: string
                    x-kubernetes-validations:
                    - message: write it as http://HOST:PORT
                      rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                  noProxy:
                    description: Hosts, domains and address ranges to reach directly.
                    items:
                      type: string
                    type: array
                type: object
              rearmGeneration:
                description: "Raise this to rearm the machine once: its token works again, and a host that installs from the network has its disk wiped. Adding it is a rise from 0. The value that the BootConfig is created with does nothing."
                format: int64
                minimum: 0.0
                type: integer
              renderedConfig:
                description: "Which rendered config to serve while the Machine Config Operator updates the pool. Default: Current."
                enum:
                - Current
                - Newest
                type: string
              reportBoot:
                description: "Have the machine tell the server once it has started up, which sets the condition Booted. Default: false."
                type: boolean
              requiredProfiles:
                description: The machine waits at 503 until these BootProfiles exist and apply to it.
                items:
                  type: string
                type: array
              shared:
                description: One pointer for many machines, whose token never ends by itself. It cannot be changed.
                type: boolean
              sshAuthorizedKeys:
                description: Public SSH keys for the user core. The keys of all layers add up.
                items:
                  maxLength: 8192
                  type: string
                  x-kubernetes-validations:
                  - message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\""
                    rule: "self.contains('{') || self.matches('(ssh|ecdsa|sk)-')"
                maxItems: 512
                type: array
              templated:
                description: "The strings of this object's settings, and of the ConfigMaps and files in its ignitionFrom, are Jinja templates. Those of values, pointer, proxy, token and renderedConfig never are. Default: false."
                type: boolean
              time:
                description: Where the machine gets its time from.
                properties:
                  nts:
                    description: "Authenticate the servers and pools with Network Time Security. Default: false."
                    type: boolean
                  pools:
                    description: Names of NTP pools, each of which resolves to several servers.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: give one name or address in each item, with no port or options
                        rule: "self.contains('{') || self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                    maxItems: 256
                    type: array
                  servers:
                    description: Names or addresses of NTP servers.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: give one name or address in each item, with no port or options
                        rule: "self.contains('{') || self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                    maxItems: 256
                    type: array
                  useDHCP:
                    description: "Keep the time servers that DHCP offers. Default: true."
                    type: boolean
                  waitForSync:
                    description: "Hold the kubelet until the clock is synchronised, for at most this long, such as 2m. Default: 0s."
                    pattern: "^([0-9]{1,9}[smhd])+$|[{]"
                    type: string
                type: object
              token:
                description: When the token ends. A shared token never ends by itself.
                properties:
                  expiresAfterFetch:
                    description: "How long after Ignition's first fetch, such as 30m. Never also keeps the token after the Node has joined, for a host that boots from the network every time. Default: 1h."
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    type: string
                  expiresAfterIssue:
                    description: "How long after it was issued, approved or rearmed, fetched or not. Default: Never."
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    type: string
                type: object
              trustBundle:
                description: More root certificates for the host to trust, as PEM.
                type: string
                x-kubernetes-validations:
                - message: paste only PEM certificates, and never a key
                  rule: "self.contains('{') || self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')"
              values:
                description: Text, numbers and booleans by name, which templates read as values.NAME. They merge across layers by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - fieldPath: ".hostname"
              message: "use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.hostname) || !self.hostname.contains('{') || size(self.hostname) <= (self.hostname.endsWith('.') ? 65 : 64) && self.hostname.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
            - fieldPath: ".os"
              message: "use one of the supported values; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.os) || !self.os.contains('{') || false"
            - fieldPath: ".time.servers"
              message: "give one name or address in each item, with no port or options; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.servers) || self.time.servers.all(item0, !item0.contains('{') || item0.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))"
            - fieldPath: ".time.pools"
              message: "give one name or address in each item, with no port or options; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.pools) || self.time.pools.all(item0, !item0.contains('{') || item0.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))"
            - fieldPath: ".time.waitForSync"
              message: "write text that matches ^([0-9]{1,9}[smhd])+$; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.waitForSync) || !self.time.waitForSync.contains('{') || self.time.waitForSync.matches(r'^([0-9]{1,9}[smhd])+$')"
            - fieldPath: ".network.interfaces"
              message: "write six pairs of hex digits, as in 52:54:00:aa:bb:cc; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.network) || !has(self.network.interfaces) || self.network.interfaces.all(item0, !has(item0.macAddress) || !item0.macAddress.contains('{') || item0.macAddress.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$'))"
            - fieldPath: ".sshAuthorizedKeys"
              message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\"; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.sshAuthorizedKeys) || self.sshAuthorizedKeys.all(item0, !item0.contains('{') || item0.matches('(ssh|ecdsa|sk)-'))"
            - fieldPath: ".trustBundle"
              message: "paste only PEM certificates, and never a key; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.trustBundle) || !self.trustBundle.contains('{') || self.trustBundle.trim() == '' || self.trustBundle.contains('-----BEGIN CERTIFICATE') && !self.trustBundle.contains('PRIVATE KEY')"
            - fieldPath: ".kernelArguments"
              message: "give each argument as one list item, with no line break; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.kernelArguments) || self.kernelArguments.all(item0, !item0.contains('{') || !item0.contains('\\n'))"
            - fieldPath: ".files"
              message: "give an absolute path, such as /etc/motd; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.files) || self.files.all(item0, !has(item0.path) || !item0.path.contains('{') || item0.path.startsWith('/'))"
            - fieldPath: ".join.kubeadm.nodeRegistration.imagePullPolicy"
              message: "use one of the supported values; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.join) || !has(self.join.kubeadm) || !has(self.join.kubeadm.nodeRegistration) || !has(self.join.kubeadm.nodeRegistration.imagePullPolicy) || !self.join.kubeadm.nodeRegistration.imagePullPolicy.contains('{') || false"
          status:
            default:
              observedGeneration: -1
            description: What has happened to the machine's first boot so far.
            properties:
              bootReport:
                description: The machine's report that it has started up.
                properties:
                  address:
                    description: The IP address that it came from.
                    type: string
                  failedUnits:
                    description: The systemd units that had failed, by the machine's own word.
                    items:
                      type: string
                    type: array
                  time:
                    description: When the report came.
                    format: date-time
                    type: string
                  token:
                    description: Which token it counts for, as in firstFetch.
                    type: string
                type: object
              conditions:
                description: Ready says that the Secret is usable, and ConfigValid that the config can be served.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was worked out from.
                      format: int64
                      type: integer
                    reason:
                      description: Why, as one stable word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dataSecretName:
                description: The user-data Secret, in this namespace.
                type: string
              firstFetch:
                description: The fetch that started the token's clock.
                properties:
                  reportsBoot:
                    description: Whether the config that was fetched has the machine report its boot.
                    type: boolean
                  time:
                    description: When the download ended.
                    format: date-time
                    type: string
                  token:
                    description: "Which token it counts for: the start of its hash, and how often it had been rearmed."
                    type: string
                type: object
              initialization:
                description: The same for Cluster API v1beta2.
                properties:
                  dataSecretCreated:
                    description: The Secret has been made, and the server can know its token.
                    type: boolean
                type: object
              installReport:
                description: The installer's report that the disk has been written.
                properties:
                  address:
                    description: The IP address that it came from.
                    type: string
                  failedUnits:
                    description: The systemd units that had failed, by the machine's own word.
                    items:
                      type: string
                    type: array
                  time:
                    description: When the report came.
                    format: date-time
                    type: string
                  token:
                    description: Which token it counts for, as in firstFetch.
                    type: string
                type: object
              issuedUnderCA:
                description: The start of the fingerprint of the CA in the token's first pointer. A machine launched then still has it.
                type: string
              lastFetch:
                description: The latest complete download of the config by Ignition.
                properties:
                  address:
                    description: The IP address that it came from.
                    type: string
                  client:
                    description: The client's User-Agent, which names the release of Ignition.
                    type: string
                  configHash:
                    description: Identifies the config that was served. It changes whenever the bytes do.
                    type: string
                  ignitionVersion:
                    description: The Ignition spec that was served.
                    type: string
                  poolConfig:
                    description: "The state of the pool that it held: the rendered MachineConfig, or the pool's name and a hash."
                    type: string
                  settingsHash:
                    description: Identifies what the machine's own layers gave, without credentials, so that inspect can tell of a change.
                    type: string
                  time:
                    description: When the download ended.
                    format: date-time
                    type: string
                type: object
              lastRefusal:
                description: The latest request that got no config. Repeats of one reason are recorded every ten minutes.
                properties:
                  address:
                    description: The IP address that it came from.
                    type: string
                  message:
                    description: Why it was refused, and what to do about it.
                    type: string
                  reason:
                    description: Why it was refused, as one stable word.
                    type: string
                  time:
                    description: When the request came.
                    format: date-time
                    type: string
                type: object
              netboot:
                description: When the machine last took each of its boot media. Repeats are recorded every ten minutes.
                properties:
                  archive:
                    description: The archive that holds its pointer.
                    properties:
                      address:
                        description: The IP address that it came from.
                        type: string
                      time:
                        description: When the request came.
                        format: date-time
                        type: string
                    type: object
                  iso:
                    description: Its ISO, or a part of it.
                    properties:
                      address:
                        description: The IP address that it came from.
                        type: string
                      time:
                        description: When the request came.
                        format: date-time
                        type: string
                    type: object
                  script:
                    description: Its iPXE script.
                    properties:
                      address:
                        description: The IP address that it came from.
                        type: string
                      time:
                        description: When the request came.
                        format: date-time
                        type: string
                    type: object
                type: object
              observedGeneration:
                default: -1
                description: The generation of the spec that the controller has last judged, or -1 before the first.
                format: int64
                type: integer
              phase:
                description: A summary for display. Programs should read the conditions.
                enum:
                - Pending
                - Issued
                - Fetched
                - Joined
                - Expired
                - Booted
                type: string
              problem:
                description: "For display: the reason of the first condition that shows something wrong."
                type: string
              ready:
                description: "For Cluster API v1beta1: the Secret has been made. It is never taken back."
                type: boolean
              rearmGeneration:
                description: The highest spec.rearmGeneration so far, if that is above 0.
                format: int64
                type: integer
              reporting:
                description: Where the machine sends its reports, if it is to send any.
                properties:
                  caBundle:
                    description: The CAs that verify the server, as PEM. They are kept only while the token is live.
                    type: string
                  credentialSHA256:
                    description: The hash of the credential that a report must show.
                    type: string
                  token:
                    description: Which token it holds for, as in firstFetch.
                    type: string
                  url:
                    description: The URL of the machine's config. It is kept only while the token is live.
                    type: string
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: spec.shared cannot change; make a new BootConfig
          rule: "(has(self.spec) && has(self.spec.shared) && self.spec.shared) == (has(oldSelf.spec) && has(oldSelf.spec.shared) && oldSelf.spec.shared)"
    selectableFields:
    - jsonPath: ".spec.pool"
    - jsonPath: ".status.phase"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: bootprofiles.kindling.dev
spec:
  group: kindling.dev
  names:
    categories:
    - kindling
    kind: BootProfile
    listKind: BootProfileList
    plural: bootprofiles
    shortNames:
    - bootprof
    singular: bootprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.machines"
      name: Machines
      type: integer
    - jsonPath: ".status.conditions[?(@.type==\"Stalled\")].reason"
      name: Problem
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Settings for every BootConfig of this namespace that the selector matches. Profiles apply after the pool, in the order of their names, and before the BootConfig's own settings.
        properties:
          spec:
            description: Which machines the profile is for, and what it gives them.
            properties:
              butane:
                description: A Butane config of the variant fcos, flatcar or openshift. It is merged after ignitionFrom and before ignition.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              files:
                description: Files to write. They merge across layers by path.
                items:
                  properties:
                    content:
                      description: The file's text. Give this or contentFrom, unless the item only changes an earlier layer's mode or owner.
                      type: string
                    contentFrom:
                      description: "Where the file's bytes are kept. A Secret or ConfigMap needs the label kindling.dev/source: \"true\"."
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          properties:
                            key:
                              description: The key that holds the content.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - name
                          - key
                          type: object
                        file:
                          description: A file, relative to this manifest. It works only in a folder, and not on a cluster.
                          type: string
                        secretKeyRef:
                          description: A key of a Secret. Give one of secretKeyRef, configMapKeyRef and file.
                          properties:
                            key:
                              description: The key that holds the content.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - name
                          - key
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give either secretKeyRef or configMapKeyRef, or else file
                        rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1"
                    mode:
                      description: "The file's mode in octal, as 0644 or \"0644\". Default: 0644, or 0600 for a Secret's content."
                      x-kubernetes-int-or-string: true
                    owner:
                      description: "The file's owner, as USER or USER:GROUP, by name or number. Default: root."
                      type: string
                    path:
                      description: The file's absolute path on the machine.
                      maxLength: 4096
                      type: string
                      x-kubernetes-validations:
                      - message: give an absolute path, such as /etc/motd
                        rule: "self.contains('{') || self.startsWith('/')"
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: give either content or contentFrom
                    rule: "!(has(self.content) && has(self.contentFrom))"
                maxItems: 1024
                type: array
              hostSelector:
                description: Selects machines by the labels of the BareMetalHost or Hardware that they were given. With selector, both must match.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values, for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: give values with In and NotIn, and none with Exists and DoesNotExist
                        rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                    maxItems: 1024
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present, with these values.
                    type: object
                type: object
              hostname:
                description: The machine's hostname, written to /etc/hostname.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com
                  rule: "self.contains('{') || size(self) <= (self.endsWith('.') ? 65 : 64) && self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
              ignition:
                description: Any Ignition config, merged over the earlier layers by Ignition's rules.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              ignitionFrom:
                description: "Files, or Secrets and ConfigMaps of this namespace labelled kindling.dev/source: \"true\", that hold Ignition, Butane or a MachineConfig. They are merged in order, before this layer's ignition."
                items:
                  properties:
                    configMapKeyRef:
                      description: A key of a ConfigMap.
                      properties:
                        key:
                          description: The key that holds the content.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    file:
                      description: A file, relative to this manifest. It works only in a folder, and not on a cluster.
                      type: string
                    secretKeyRef:
                      description: A key of a Secret. Give one of secretKeyRef, configMapKeyRef and file.
                      properties:
                        key:
                          description: The key that holds the content.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      - key
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give either secretKeyRef or configMapKeyRef, or else file
                    rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1"
                maxItems: 64
                type: array
              join:
                description: Gives the machine a short-lived token of its own, with which it joins its cluster.
                properties:
                  kubeadm:
                    description: "Join as a worker with kubeadm. Under Cluster API, {} is enough."
                    properties:
                      kubeconfigSecretRef:
                        description: "A Secret of this namespace, labelled kindling.dev/source: \"true\", with a kubeconfig for the cluster to join. Default: that of the Cluster API Machine's Cluster."
                        properties:
                          key:
                            description: "The key that holds the kubeconfig. Default: value."
                            type: string
                          name:
                            description: The Secret's name.
                            type: string
                        required:
                        - name
                        type: object
                      nodeRegistration:
                        description: As in kubeadm's JoinConfiguration. It merges across layers field by field.
                        properties:
                          criSocket:
                            description: "The container runtime's socket, such as unix:///var/run/crio/crio.sock. Default: the one that kubeadm finds."
                            type: string
                          ignorePreflightErrors:
                            description: The preflight checks whose errors are only warnings.
                            items:
                              type: string
                            type: array
                          imagePullPolicy:
                            anyOf:
                            - enum:
                              - Always
                              - IfNotPresent
                              - Never
                            - pattern: "[{]"
                            description: "When kubeadm pulls images. Default: IfNotPresent."
                            type: string
                          imagePullSerial:
                            description: "Whether kubeadm pulls images one at a time. It needs Kubernetes 1.31. Default: true."
                            type: boolean
                          kubeletExtraArgs:
                            description: Flags for the kubelet, as a list of name and value or as a map. They merge across layers by name, and an empty value takes a flag back.
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: "The Node's name. Default: the hostname."
                            type: string
                          taints:
                            description: The taints that the Node starts with.
                            items:
                              properties:
                                effect:
                                  anyOf:
                                  - enum:
                                    - NoSchedule
                                    - PreferNoSchedule
                                    - NoExecute
                                  - pattern: "[{]"
                                  description: What happens to pods that do not tolerate it.
                                  type: string
                                key:
                                  description: The taint's key.
                                  type: string
                                value:
                                  description: The taint's value.
                                  type: string
                              required:
                              - key
                              - effect
                              type: object
                            type: array
                        type: object
                    type: object
                  openshift:
                    description: Put a token of this machine's own into a managed pool's kubeconfig, in place of the shared one.
                    properties: {}
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "give either `kubeadm: {}` or `openshift: {}`"
                  rule: "has(self.kubeadm) != has(self.openshift)"
              kernelArguments:
                description: Kernel arguments, which need Ignition spec 3.3. Those of all layers add up.
                items:
                  maxLength: 4096
                  type: string
                  x-kubernetes-validations:
                  - message: give each argument as one list item, with no line break
                    rule: "self.contains('{') || !self.contains('\\n')"
                maxItems: 1024
                type: array
              netboot:
                description: How the machine starts from the network or from an ISO. It merges across layers field by field.
                properties:
                  args:
                    description: More arguments for the live kernel. The installed system takes kernelArguments.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 256
                    type: array
                  initrd:
                    description: The live initramfs and any further ones, each as a path or a URL.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 16
                    type: array
                  installDevice:
                    description: The disk to install to, such as /dev/sda, which is overwritten. Without it, the machine runs live.
                    maxLength: 1024
                    type: string
                  installMirror:
                    description: "The URL from which Flatcar's installer downloads VERSION/flatcar_production_image.bin.bz2 and its signature. Default: Flatcar's own server."
                    maxLength: 1024
                    type: string
                  iso:
                    description: CoreOS's live ISO, as a path under --assets.
                    maxLength: 1024
                    type: string
                  kernel:
                    description: The live kernel, as a path under --assets or an http or https URL.
                    maxLength: 1024
                    type: string
                  macAddress:
                    description: The MAC address that the machine boots with, besides those of its network and its host inventory.
                    maxLength: 256
                    type: string
                  rootfs:
                    description: CoreOS's live root filesystem, as a path or a URL.
                    maxLength: 1024
                    type: string
                type: object
              network:
                description: The machine's network.
                properties:
                  addressesFromPools:
                    description: Addresses to claim from pools of Cluster API's IPAM, on a cluster only. Those of all layers add up.
                    items:
                      properties:
                        interface:
                          description: The interface of nmstate that gets the address. If no layer lists it, it is made as Ethernet.
                          type: string
                        poolRef:
                          description: The pool. One pool gives one address, so dual stack takes two items.
                          properties:
                            apiGroup:
                              description: The pool's API group, such as ipam.cluster.x-k8s.io.
                              type: string
                            kind:
                              description: The pool's kind, such as InClusterIPPool.
                              type: string
                            name:
                              description: The pool's name.
                              type: string
                          required:
                          - apiGroup
                          - kind
                          - name
                          type: object
                      required:
                      - interface
                      - poolRef
                      type: object
                    maxItems: 32
                    type: array
                  interfaces:
                    description: Interfaces to match by MAC address, whatever the kernel calls them.
                    items:
                      properties:
                        macAddress:
                          description: Its MAC address, such as 52:54:00:aa:bb:cc.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write six pairs of hex digits, as in 52:54:00:aa:bb:cc
                            rule: "self.contains('{') || self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')"
                        name:
                          description: The interface's name in nmstate.
                          type: string
                      required:
                      - name
                      - macAddress
                      type: object
                    maxItems: 1024
                    type: array
                  keyfiles:
                    additionalProperties:
                      type: string
                    description: Your own NetworkManager keyfiles, by name. They are checked and passed through.
                    type: object
                  nmstate:
                    description: The desired state, in NMState's format. Interfaces merge across layers by name, and routes add up.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              os:
                anyOf:
                - enum:
                  - CoreOS
                  - Flatcar
                - pattern: "[{]"
                description: "Which files time and network become. CoreOS (Fedora, RHEL and CentOS Stream CoreOS): chrony and NetworkManager. Flatcar: timesyncd and networkd. Default: CoreOS."
                type: string
              pointer:
                description: How the pointer in the user-data Secret is written.
                properties:
                  compression:
                    description: "With gzip, the machine fetches its config compressed, which needs a pointer of spec 3.1.0 or later. Default: none."
                    enum:
                    - none
                    - gzip
                    type: string
                  ignitionVersion:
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
                    type: string
                type: object
              proxy:
                description: An HTTP proxy, for Ignition's own fetches and for the host's services.
                properties:
                  httpProxy:
                    description: The proxy for http URLs, such as http://proxy.example.com:3128.
                    type: string
                    x-kubernetes-validations:
                    - message: write it as http://HOST:PORT
                      rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                  httpsProxy:
                    description: The proxy for https URLs.
                    type: string
                    x-kubernetes-validations:
                    - message: write it as http://HOST:PORT
                      rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                  noProxy:
                    description: Hosts, domains and address ranges to reach directly.
                    items:
                      type: string
                    type: array
                type: object
              renderedConfig:
                description: "Which rendered config to serve while the Machine Config Operator updates the pool. Default: Current."
                enum:
                - Current
                - Newest
                type: string
              reportBoot:
                description: "Have the machine tell the server once it has started up, which sets the condition Booted. Default: false."
                type: boolean
              requireApproval:
                description: The machines wait at 503 until they are approved. No other layer can waive this.
                type: boolean
              selector:
                description: "Selects BootConfigs of this namespace by their labels. {} selects all of them."
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values, for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: give values with In and NotIn, and none with Exists and DoesNotExist
                        rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                    maxItems: 1024
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present, with these values.
                    type: object
                type: object
              sshAuthorizedKeys:
                description: Public SSH keys for the user core. The keys of all layers add up.
                items:
                  maxLength: 8192
                  type: string
                  x-kubernetes-validations:
                  - message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\""
                    rule: "self.contains('{') || self.matches('(ssh|ecdsa|sk)-')"
                maxItems: 512
                type: array
              templated:
                description: "The strings of this object's settings, and of the ConfigMaps and files in its ignitionFrom, are Jinja templates. Those of values, pointer, proxy, token and renderedConfig never are. Default: false."
                type: boolean
              time:
                description: Where the machine gets its time from.
                properties:
                  nts:
                    description: "Authenticate the servers and pools with Network Time Security. Default: false."
                    type: boolean
                  pools:
                    description: Names of NTP pools, each of which resolves to several servers.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: give one name or address in each item, with no port or options
                        rule: "self.contains('{') || self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                    maxItems: 256
                    type: array
                  servers:
                    description: Names or addresses of NTP servers.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: give one name or address in each item, with no port or options
                        rule: "self.contains('{') || self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                    maxItems: 256
                    type: array
                  useDHCP:
                    description: "Keep the time servers that DHCP offers. Default: true."
                    type: boolean
                  waitForSync:
                    description: "Hold the kubelet until the clock is synchronised, for at most this long, such as 2m. Default: 0s."
                    pattern: "^([0-9]{1,9}[smhd])+$|[{]"
                    type: string
                type: object
              token:
                description: When the token ends. A shared token never ends by itself.
                properties:
                  expiresAfterFetch:
                    description: "How long after Ignition's first fetch, such as 30m. Never also keeps the token after the Node has joined, for a host that boots from the network every time. Default: 1h."
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    type: string
                  expiresAfterIssue:
                    description: "How long after it was issued, approved or rearmed, fetched or not. Default: Never."
                    pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                    type: string
                type: object
              trustBundle:
                description: More root certificates for the host to trust, as PEM.
                type: string
                x-kubernetes-validations:
                - message: paste only PEM certificates, and never a key
                  rule: "self.contains('{') || self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')"
              values:
                description: Text, numbers and booleans by name, which templates read as values.NAME. They merge across layers by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: "add a selector or a hostSelector; `selector: {}` selects every BootConfig of the namespace"
              rule: "has(self.selector) || has(self.hostSelector)"
            - fieldPath: ".hostname"
              message: "use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.hostname) || !self.hostname.contains('{') || size(self.hostname) <= (self.hostname.endsWith('.') ? 65 : 64) && self.hostname.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
            - fieldPath: ".os"
              message: "use one of the supported values; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.os) || !self.os.contains('{') || false"
            - fieldPath: ".time.servers"
              message: "give one name or address in each item, with no port or options; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.servers) || self.time.servers.all(item0, !item0.contains('{') || item0.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))"
            - fieldPath: ".time.pools"
              message: "give one name or address in each item, with no port or options; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.pools) || self.time.pools.all(item0, !item0.contains('{') || item0.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))"
            - fieldPath: ".time.waitForSync"
              message: "write text that matches ^([0-9]{1,9}[smhd])+$; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.waitForSync) || !self.time.waitForSync.contains('{') || self.time.waitForSync.matches(r'^([0-9]{1,9}[smhd])+$')"
            - fieldPath: ".network.interfaces"
              message: "write six pairs of hex digits, as in 52:54:00:aa:bb:cc; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.network) || !has(self.network.interfaces) || self.network.interfaces.all(item0, !has(item0.macAddress) || !item0.macAddress.contains('{') || item0.macAddress.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$'))"
            - fieldPath: ".sshAuthorizedKeys"
              message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\"; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.sshAuthorizedKeys) || self.sshAuthorizedKeys.all(item0, !item0.contains('{') || item0.matches('(ssh|ecdsa|sk)-'))"
            - fieldPath: ".trustBundle"
              message: "paste only PEM certificates, and never a key; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.trustBundle) || !self.trustBundle.contains('{') || self.trustBundle.trim() == '' || self.trustBundle.contains('-----BEGIN CERTIFICATE') && !self.trustBundle.contains('PRIVATE KEY')"
            - fieldPath: ".kernelArguments"
              message: "give each argument as one list item, with no line break; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.kernelArguments) || self.kernelArguments.all(item0, !item0.contains('{') || !item0.contains('\\n'))"
            - fieldPath: ".files"
              message: "give an absolute path, such as /etc/motd; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.files) || self.files.all(item0, !has(item0.path) || !item0.path.contains('{') || item0.path.startsWith('/'))"
            - fieldPath: ".join.kubeadm.nodeRegistration.imagePullPolicy"
              message: "use one of the supported values; a template needs templated: true"
              rule: "has(self.templated) && self.templated || !has(self.join) || !has(self.join.kubeadm) || !has(self.join.kubeadm.nodeRegistration) || !has(self.join.kubeadm.nodeRegistration.imagePullPolicy) || !self.join.kubeadm.nodeRegistration.imagePullPolicy.contains('{') || false"
          status:
            default:
              observedGeneration: -1
            description: Whether the profile is valid, and how many machines it is for.
            properties:
              conditions:
                description: Ready says that the profile is valid. Stalled is present while it is not.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was worked out from.
                      format: int64
                      type: integer
                    reason:
                      description: Why, as one stable word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              machines:
                description: How many BootConfigs it selects. The number may be ten seconds old.
                format: int64
                type: integer
              observedGeneration:
                default: -1
                description: The generation of the spec that the controller has last judged, or -1 before the first.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta1: v1alpha1
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: bootconfigtemplates.kindling.dev
spec:
  group: kindling.dev
  names:
    categories:
    - kindling
    kind: BootConfigTemplate
    listKind: BootConfigTemplateList
    plural: bootconfigtemplates
    shortNames:
    - bootcfgtpl
    singular: bootconfigtemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The pattern from which Cluster API makes a BootConfig for each Machine.
        properties:
          spec:
            description: What Cluster API copies.
            properties:
              template:
                description: The BootConfig to make.
                properties:
                  metadata:
                    description: The metadata of each BootConfig.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels, by which BootProfiles select it.
                        type: object
                    type: object
                  spec:
                    description: What the machine boots with.
                    properties:
                      butane:
                        description: A Butane config of the variant fcos, flatcar or openshift. It is merged after ignitionFrom and before ignition.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      files:
                        description: Files to write. They merge across layers by path.
                        items:
                          properties:
                            content:
                              description: The file's text. Give this or contentFrom, unless the item only changes an earlier layer's mode or owner.
                              type: string
                            contentFrom:
                              description: "Where the file's bytes are kept. A Secret or ConfigMap needs the label kindling.dev/source: \"true\"."
                              properties:
                                configMapKeyRef:
                                  description: A key of a ConfigMap.
                                  properties:
                                    key:
                                      description: The key that holds the content.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                file:
                                  description: A file, relative to this manifest. It works only in a folder, and not on a cluster.
                                  type: string
                                secretKeyRef:
                                  description: A key of a Secret. Give one of secretKeyRef, configMapKeyRef and file.
                                  properties:
                                    key:
                                      description: The key that holds the content.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - message: give either secretKeyRef or configMapKeyRef, or else file
                                rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1"
                            mode:
                              description: "The file's mode in octal, as 0644 or \"0644\". Default: 0644, or 0600 for a Secret's content."
                              x-kubernetes-int-or-string: true
                            owner:
                              description: "The file's owner, as USER or USER:GROUP, by name or number. Default: root."
                              type: string
                            path:
                              description: The file's absolute path on the machine.
                              maxLength: 4096
                              type: string
                              x-kubernetes-validations:
                              - message: give an absolute path, such as /etc/motd
                                rule: "self.contains('{') || self.startsWith('/')"
                          required:
                          - path
                          type: object
                          x-kubernetes-validations:
                          - message: give either content or contentFrom
                            rule: "!(has(self.content) && has(self.contentFrom))"
                        maxItems: 1024
                        type: array
                      hostname:
                        description: The machine's hostname, written to /etc/hostname.
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com
                          rule: "self.contains('{') || size(self) <= (self.endsWith('.') ? 65 : 64) && self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
                      ignition:
                        description: Any Ignition config, merged over the earlier layers by Ignition's rules.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      ignitionFrom:
                        description: "Files, or Secrets and ConfigMaps of this namespace labelled kindling.dev/source: \"true\", that hold Ignition, Butane or a MachineConfig. They are merged in order, before this layer's ignition."
                        items:
                          properties:
                            configMapKeyRef:
                              description: A key of a ConfigMap.
                              properties:
                                key:
                                  description: The key that holds the content.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                            file:
                              description: A file, relative to this manifest. It works only in a folder, and not on a cluster.
                              type: string
                            secretKeyRef:
                              description: A key of a Secret. Give one of secretKeyRef, configMapKeyRef and file.
                              properties:
                                key:
                                  description: The key that holds the content.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: give either secretKeyRef or configMapKeyRef, or else file
                            rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.file) ? 1 : 0) == 1"
                        maxItems: 64
                        type: array
                      join:
                        description: Gives the machine a short-lived token of its own, with which it joins its cluster.
                        properties:
                          kubeadm:
                            description: "Join as a worker with kubeadm. Under Cluster API, {} is enough."
                            properties:
                              kubeconfigSecretRef:
                                description: "A Secret of this namespace, labelled kindling.dev/source: \"true\", with a kubeconfig for the cluster to join. Default: that of the Cluster API Machine's Cluster."
                                properties:
                                  key:
                                    description: "The key that holds the kubeconfig. Default: value."
                                    type: string
                                  name:
                                    description: The Secret's name.
                                    type: string
                                required:
                                - name
                                type: object
                              nodeRegistration:
                                description: As in kubeadm's JoinConfiguration. It merges across layers field by field.
                                properties:
                                  criSocket:
                                    description: "The container runtime's socket, such as unix:///var/run/crio/crio.sock. Default: the one that kubeadm finds."
                                    type: string
                                  ignorePreflightErrors:
                                    description: The preflight checks whose errors are only warnings.
                                    items:
                                      type: string
                                    type: array
                                  imagePullPolicy:
                                    anyOf:
                                    - enum:
                                      - Always
                                      - IfNotPresent
                                      - Never
                                    - pattern: "[{]"
                                    description: "When kubeadm pulls images. Default: IfNotPresent."
                                    type: string
                                  imagePullSerial:
                                    description: "Whether kubeadm pulls images one at a time. It needs Kubernetes 1.31. Default: true."
                                    type: boolean
                                  kubeletExtraArgs:
                                    description: Flags for the kubelet, as a list of name and value or as a map. They merge across layers by name, and an empty value takes a flag back.
                                    x-kubernetes-preserve-unknown-fields: true
                                  name:
                                    description: "The Node's name. Default: the hostname."
                                    type: string
                                  taints:
                                    description: The taints that the Node starts with.
                                    items:
                                      properties:
                                        effect:
                                          anyOf:
                                          - enum:
                                            - NoSchedule
                                            - PreferNoSchedule
                                            - NoExecute
                                          - pattern: "[{]"
                                          description: What happens to pods that do not tolerate it.
                                          type: string
                                        key:
                                          description: The taint's key.
                                          type: string
                                        value:
                                          description: The taint's value.
                                          type: string
                                      required:
                                      - key
                                      - effect
                                      type: object
                                    type: array
                                type: object
                            type: object
                          openshift:
                            description: Put a token of this machine's own into a managed pool's kubeconfig, in place of the shared one.
                            properties: {}
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: "give either `kubeadm: {}` or `openshift: {}`"
                          rule: "has(self.kubeadm) != has(self.openshift)"
                      kernelArguments:
                        description: Kernel arguments, which need Ignition spec 3.3. Those of all layers add up.
                        items:
                          maxLength: 4096
                          type: string
                          x-kubernetes-validations:
                          - message: give each argument as one list item, with no line break
                            rule: "self.contains('{') || !self.contains('\\n')"
                        maxItems: 1024
                        type: array
                      netboot:
                        description: How the machine starts from the network or from an ISO. It merges across layers field by field.
                        properties:
                          args:
                            description: More arguments for the live kernel. The installed system takes kernelArguments.
                            items:
                              maxLength: 1024
                              type: string
                            maxItems: 256
                            type: array
                          initrd:
                            description: The live initramfs and any further ones, each as a path or a URL.
                            items:
                              maxLength: 1024
                              type: string
                            maxItems: 16
                            type: array
                          installDevice:
                            description: The disk to install to, such as /dev/sda, which is overwritten. Without it, the machine runs live.
                            maxLength: 1024
                            type: string
                          installMirror:
                            description: "The URL from which Flatcar's installer downloads VERSION/flatcar_production_image.bin.bz2 and its signature. Default: Flatcar's own server."
                            maxLength: 1024
                            type: string
                          iso:
                            description: CoreOS's live ISO, as a path under --assets.
                            maxLength: 1024
                            type: string
                          kernel:
                            description: The live kernel, as a path under --assets or an http or https URL.
                            maxLength: 1024
                            type: string
                          macAddress:
                            description: The MAC address that the machine boots with, besides those of its network and its host inventory.
                            maxLength: 256
                            type: string
                          rootfs:
                            description: CoreOS's live root filesystem, as a path or a URL.
                            maxLength: 1024
                            type: string
                        type: object
                      network:
                        description: The machine's network.
                        properties:
                          addressesFromPools:
                            description: Addresses to claim from pools of Cluster API's IPAM, on a cluster only. Those of all layers add up.
                            items:
                              properties:
                                interface:
                                  description: The interface of nmstate that gets the address. If no layer lists it, it is made as Ethernet.
                                  type: string
                                poolRef:
                                  description: The pool. One pool gives one address, so dual stack takes two items.
                                  properties:
                                    apiGroup:
                                      description: The pool's API group, such as ipam.cluster.x-k8s.io.
                                      type: string
                                    kind:
                                      description: The pool's kind, such as InClusterIPPool.
                                      type: string
                                    name:
                                      description: The pool's name.
                                      type: string
                                  required:
                                  - apiGroup
                                  - kind
                                  - name
                                  type: object
                              required:
                              - interface
                              - poolRef
                              type: object
                            maxItems: 32
                            type: array
                          interfaces:
                            description: Interfaces to match by MAC address, whatever the kernel calls them.
                            items:
                              properties:
                                macAddress:
                                  description: Its MAC address, such as 52:54:00:aa:bb:cc.
                                  maxLength: 256
                                  type: string
                                  x-kubernetes-validations:
                                  - message: write six pairs of hex digits, as in 52:54:00:aa:bb:cc
                                    rule: "self.contains('{') || self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')"
                                name:
                                  description: The interface's name in nmstate.
                                  type: string
                              required:
                              - name
                              - macAddress
                              type: object
                            maxItems: 1024
                            type: array
                          keyfiles:
                            additionalProperties:
                              type: string
                            description: Your own NetworkManager keyfiles, by name. They are checked and passed through.
                            type: object
                          nmstate:
                            description: The desired state, in NMState's format. Interfaces merge across layers by name, and routes add up.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      os:
                        anyOf:
                        - enum:
                          - CoreOS
                          - Flatcar
                        - pattern: "[{]"
                        description: "Which files time and network become. CoreOS (Fedora, RHEL and CentOS Stream CoreOS): chrony and NetworkManager. Flatcar: timesyncd and networkd. Default: CoreOS."
                        type: string
                      pointer:
                        description: How the pointer in the user-data Secret is written.
                        properties:
                          compression:
                            description: "With gzip, the machine fetches its config compressed, which needs a pointer of spec 3.1.0 or later. Default: none."
                            enum:
                            - none
                            - gzip
                            type: string
                          ignitionVersion:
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
                            type: string
                        type: object
                      pool:
                        description: The MachineConfigPool whose config is the first layer. Optional.
                        type: string
                        x-kubernetes-validations:
                        - message: name a pool, or remove the field
                          rule: "self != ''"
                      proxy:
                        description: An HTTP proxy, for Ignition's own fetches and for the host's services.
                        properties:
                          httpProxy:
                            description: The proxy for http URLs, such as http://proxy.example.com:3128.
                            type: string
                            x-kubernetes-validations:
                            - message: write it as http://HOST:PORT
                              rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                          httpsProxy:
                            description: The proxy for https URLs.
                            type: string
                            x-kubernetes-validations:
                            - message: write it as http://HOST:PORT
                              rule: "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')"
                          noProxy:
                            description: Hosts, domains and address ranges to reach directly.
                            items:
                              type: string
                            type: array
                        type: object
                      renderedConfig:
                        description: "Which rendered config to serve while the Machine Config Operator updates the pool. Default: Current."
                        enum:
                        - Current
                        - Newest
                        type: string
                      reportBoot:
                        description: "Have the machine tell the server once it has started up, which sets the condition Booted. Default: false."
                        type: boolean
                      requiredProfiles:
                        description: The machine waits at 503 until these BootProfiles exist and apply to it.
                        items:
                          type: string
                        type: array
                      sshAuthorizedKeys:
                        description: Public SSH keys for the user core. The keys of all layers add up.
                        items:
                          maxLength: 8192
                          type: string
                          x-kubernetes-validations:
                          - message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\""
                            rule: "self.contains('{') || self.matches('(ssh|ecdsa|sk)-')"
                        maxItems: 512
                        type: array
                      templated:
                        description: "The strings of this object's settings, and of the ConfigMaps and files in its ignitionFrom, are Jinja templates. Those of values, pointer, proxy, token and renderedConfig never are. Default: false."
                        type: boolean
                      time:
                        description: Where the machine gets its time from.
                        properties:
                          nts:
                            description: "Authenticate the servers and pools with Network Time Security. Default: false."
                            type: boolean
                          pools:
                            description: Names of NTP pools, each of which resolves to several servers.
                            items:
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: give one name or address in each item, with no port or options
                                rule: "self.contains('{') || self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                            maxItems: 256
                            type: array
                          servers:
                            description: Names or addresses of NTP servers.
                            items:
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: give one name or address in each item, with no port or options
                                rule: "self.contains('{') || self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')"
                            maxItems: 256
                            type: array
                          useDHCP:
                            description: "Keep the time servers that DHCP offers. Default: true."
                            type: boolean
                          waitForSync:
                            description: "Hold the kubelet until the clock is synchronised, for at most this long, such as 2m. Default: 0s."
                            pattern: "^([0-9]{1,9}[smhd])+$|[{]"
                            type: string
                        type: object
                      token:
                        description: When the token ends. A shared token never ends by itself.
                        properties:
                          expiresAfterFetch:
                            description: "How long after Ignition's first fetch, such as 30m. Never also keeps the token after the Node has joined, for a host that boots from the network every time. Default: 1h."
                            pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                            type: string
                          expiresAfterIssue:
                            description: "How long after it was issued, approved or rearmed, fetched or not. Default: Never."
                            pattern: "^(Never|([0-9]{1,9}[smhd])+)$"
                            type: string
                        type: object
                      trustBundle:
                        description: More root certificates for the host to trust, as PEM.
                        type: string
                        x-kubernetes-validations:
                        - message: paste only PEM certificates, and never a key
                          rule: "self.contains('{') || self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')"
                      values:
                        description: Text, numbers and booleans by name, which templates read as values.NAME. They merge across layers by name.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: ".hostname"
                      message: "use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.hostname) || !self.hostname.contains('{') || size(self.hostname) <= (self.hostname.endsWith('.') ? 65 : 64) && self.hostname.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')"
                    - fieldPath: ".os"
                      message: "use one of the supported values; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.os) || !self.os.contains('{') || false"
                    - fieldPath: ".time.servers"
                      message: "give one name or address in each item, with no port or options; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.servers) || self.time.servers.all(item0, !item0.contains('{') || item0.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))"
                    - fieldPath: ".time.pools"
                      message: "give one name or address in each item, with no port or options; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.pools) || self.time.pools.all(item0, !item0.contains('{') || item0.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'))"
                    - fieldPath: ".time.waitForSync"
                      message: "write text that matches ^([0-9]{1,9}[smhd])+$; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.time) || !has(self.time.waitForSync) || !self.time.waitForSync.contains('{') || self.time.waitForSync.matches(r'^([0-9]{1,9}[smhd])+$')"
                    - fieldPath: ".network.interfaces"
                      message: "write six pairs of hex digits, as in 52:54:00:aa:bb:cc; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.network) || !has(self.network.interfaces) || self.network.interfaces.all(item0, !has(item0.macAddress) || !item0.macAddress.contains('{') || item0.macAddress.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$'))"
                    - fieldPath: ".sshAuthorizedKeys"
                      message: "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\"; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.sshAuthorizedKeys) || self.sshAuthorizedKeys.all(item0, !item0.contains('{') || item0.matches('(ssh|ecdsa|sk)-'))"
                    - fieldPath: ".trustBundle"
                      message: "paste only PEM certificates, and never a key; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.trustBundle) || !self.trustBundle.contains('{') || self.trustBundle.trim() == '' || self.trustBundle.contains('-----BEGIN CERTIFICATE') && !self.trustBundle.contains('PRIVATE KEY')"
                    - fieldPath: ".kernelArguments"
                      message: "give each argument as one list item, with no line break; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.kernelArguments) || self.kernelArguments.all(item0, !item0.contains('{') || !item0.contains('\\n'))"
                    - fieldPath: ".files"
                      message: "give an absolute path, such as /etc/motd; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.files) || self.files.all(item0, !has(item0.path) || !item0.path.contains('{') || item0.path.startsWith('/'))"
                    - fieldPath: ".join.kubeadm.nodeRegistration.imagePullPolicy"
                      message: "use one of the supported values; a template needs templated: true"
                      rule: "has(self.templated) && self.templated || !has(self.join) || !has(self.join.kubeadm) || !has(self.join.kubeadm.nodeRegistration) || !has(self.join.kubeadm.nodeRegistration.imagePullPolicy) || !self.join.kubeadm.nodeRegistration.imagePullPolicy.contains('{') || false"
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
