# Where machines reach the server, such as https://boot.example.com. Required.
url: ""
# More names or addresses for the serving certificate.
extraNames: []

# Namespaces whose BootConfigs may use pools. They must exist. With both lists empty, this is openshift-machine-api
# on a cluster that has the Machine API, and else the release's namespace.
poolNamespaces: []
# Namespaces whose BootConfigs may not use pools. With only these, nothing cluster-scoped is needed.
watchNamespaces: []
# Serves every namespace, in place of watchNamespaces. The controller may then read and write every Secret.
allNamespaces: false

# Lets ignitionFrom and BareMetalHosts name Secrets, and lets machines have join tokens. The server may then read
# every Secret of those namespaces.
secretSources: false
# Lets the server read the token and the CA with which OpenShift's nodes join. The operator's pools need it.
openshiftJoin: false
# Lets the controller make a token for each machine that has join.openshift. Needs openshiftJoin and secretSources.
openshiftJoinTokens: false
# Lets Kindling claim and read addresses of Cluster API's IPAM, for network.addressesFromPools.
addressPools: false
# Gives each new Machine labelled kindling.dev/per-machine a Secret of its own.
webhook: false
# Makes approving a machine a right of its own. Needs Kubernetes 1.30.
approvalPolicy: false
# Lets Cluster API's manager copy BootConfigTemplates.
clusterAPI: false
# Makes the ClusterRoles <release>-view and <release>-edit for people. The first joins Kubernetes' view, edit and admin.
# The second joins edit and admin only where there is no pool namespace and no approvalPolicy.
userRoles: false

outsideCA:
  # configmap/NS/NAME/KEY or secret/NS/NAME/KEY. Kindling then keeps no CA and issues no certificate.
  bundle: ""
  # NS/NAME of the serving certificate. Default: kindling-serving in the release's namespace.
  tlsSecret: ""

expose:
  # LoadBalancer, NodePort, Route, HostNetwork, or ClusterIP behind a proxy of your own.
  type: LoadBalancer
  # For the Service, such as those that ask for a fixed or an internal address.
  annotations: {}
  # The addresses that may use a LoadBalancer. Default: all.
  sourceRanges: []
  # The controller that is to implement a LoadBalancer. Default: the cluster's.
  loadBalancerClass: ""
  # The nodes' port, with NodePort or LoadBalancer. With NodePort, the default is the port of url if that is from
  # 30000 to 32767. Otherwise Kubernetes picks one.
  nodePort: 0
  # Local keeps each machine's address, but only nodes that run a server answer. Default: Local for a LoadBalancer,
  # and Cluster for a NodePort.
  externalTrafficPolicy: ""

netboot:
  # Where machines reach the netboot listener, such as http://boot.example.com:8080. It turns the listener on.
  url: ""
  # The networks that may use it. Default: all.
  allow: []
  # The pod's port, which with HostNetwork is the node's.
  port: 8080
  # As expose.nodePort, for this listener.
  nodePort: 0
  # The volume of kernels, images and ISOs, such as {persistentVolumeClaim: {claimName: images}}.
  # With this or url, the server may read every Secret of the namespaces that it serves.
  assets: {}

image:
  repository: kindling
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:0f..., which pins the image whatever its tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

secretgen:
  replicas: 2
  extraArgs: []
  # Items of the container's env.
  extraEnv: []
  # These add to the values of the same names below, for this daemon alone.
  podLabels: {}
  podAnnotations: {}
  affinity: {}
  resources:
    requests: {cpu: 20m, memory: 128Mi}

mcs:
  replicas: 2
  # The pod's port, which with HostNetwork is the node's.
  port: 8443
  # How long a server that is stopping goes on accepting, so that the balancer can notice.
  shutdownDelaySeconds: 10
  extraArgs: []
  extraEnv: []
  podLabels: {}
  podAnnotations: {}
  affinity: {}
  resources:
    requests: {cpu: 20m, memory: 128Mi}

# "[::]" takes IPv4 too. Nodes whose kernel has no IPv6 need "0.0.0.0".
listenAddress: "[::]"
podLabels: {}
podAnnotations: {}
affinity: {}
nodeSelector:
  kubernetes.io/os: linux
# Kindling must run before the first worker exists.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
priorityClassName: ""

log:
  # error, warn, info, debug or trace
  level: info
  # text or json
  format: text

metrics:
  # Serves the probes too. With HostNetwork it is open on the node.
  port: 9480
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap labelled grafana_dashboard, for Grafana's sidecar.
  dashboard: false
  # For those three, where Prometheus or Grafana selects by label.
  labels: {}
