# A CA and a serving certificate for Kindling, from cert-manager. Set dnsNames to the host of the chart's url.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed, namespace: kindling-system}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: boot-ca, namespace: kindling-system}
spec:
  isCA: true
  commonName: Boot CA
  secretName: boot-ca
  duration: 87600h
  # Pointers that machines already hold go on verifying the server only while the CA keeps its key.
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: boot-ca, namespace: kindling-system}
spec:
  ca: {secretName: boot-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: boot-tls, namespace: kindling-system}
spec:
  dnsNames: [boot.example.com]
  secretName: boot-tls
  usages: [digital signature, key encipherment, server auth]
  issuerRef: {name: boot-ca}
