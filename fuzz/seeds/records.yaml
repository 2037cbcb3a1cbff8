# Pointers
ignition:
  version: 3.2.0
  config:
    merge:
    - {source: "https://api-int.example.com:22623/config/worker", httpHeaders: [{name: Authorization, value: a}, {name: B, value: c}]}
    - {source: "http://u:p@example.com/other?a"}
  security: {tls: {certificateAuthorities: [{source: "data:;base64,YQ=="}, {source: "https://example.com/ca"}]}}
  proxy: {httpProxy: "http://u:p@proxy:3128"}
---
ignition: {version: 2.2.0, config: {append: [{source: "https://example.com/config/worker", verification: {}}]}}
---
ignition: {version: 3.0.0, config: {replace: {source: "http://example.com/a"}}}
---
# An admission review
request:
  uid: a
  operation: CREATE
  namespace: lab
  dryRun: true
  object:
    apiVersion: machine.openshift.io/v1beta1
    kind: Machine
    metadata:
      name: a
      generateName: a-
      labels: {kindling.dev/per-machine: "true"}
      ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: a, uid: a, controller: true}]
    spec:
      providerSpec: {value: {kind: GCPMachineProviderSpec, userDataSecret: {name: a}, gcpMetadata: [{key: a}]}}
---
# A token's state
{for: lab/a, sha256: 0f, serial: 1, epoch: 1, ca: a, hosts: [a], armed: "2026-01-01T00:00:00Z", round: 1, ended: Joined,
 fetched: "2026-01-01T00:00:01Z", previous: [{sha256: f0, until: "2026-01-02T00:00:00Z"}]}
---
# The state folder: history, an overlay, a tombstone and a Secret
- {kind: BootConfig, namespace: default, name: a,
   value: {created: "2026-01-01T00:00:00Z", generation: 1, specSha256: a, file: a.yaml, left: "2026-01-02T00:00:00Z"}}
---
{kind: BootConfig, namespace: default, name: a, value: {patch: {spec: {pool: b}}, covers: {/spec: {pool: a}}, generations: 1}}
---
kind: BootConfig
namespace: default
name: a
value:
  since: "2026-01-01T00:00:00Z"
  overlay: {patch: {}, covers: {}, generations: 0}
  created: {metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: Secret, name: a, uid: a}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: a, namespace: default, annotations: {kindling.dev/local-metadata: '{"uid": "a"}'}}
data: {userData: e30=}
stringData: {b: c}
