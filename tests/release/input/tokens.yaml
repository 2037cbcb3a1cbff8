# One BootConfig for each state of a token. No token ends with time, so the recordings stay good.
apiVersion: kindling.dev/v1alpha1
kind: BootProfile
metadata: {name: gate}
spec:
  selector: {matchLabels: {gate: closed}}
  requireApproval: true
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: approved
  labels: {gate: closed}
spec: {hostname: approved}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata:
  name: waiting
  labels: {gate: closed}
spec: {hostname: waiting}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: fetched}
spec:
  hostname: fetched
  pointer: {compression: gzip}
  token: {expiresAfterFetch: Never}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: expired}
spec:
  token: {expiresAfterIssue: 1s}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: replaced}
spec:
  hostname: replaced
  pointer: {ignitionVersion: 3.0.0}
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: invalid}
spec: {pool: absent}
