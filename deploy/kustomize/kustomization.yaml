apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../chart/crds
  - namespace.yaml
  - kindling.yaml
# On OpenShift: [openshift]
components: []
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: kindling-secretgen, namespace: kindling-system}
      spec:
        template:
          spec:
            containers:
              - name: secretgen
                env:
                  # Where machines reach the server, at port 443. Set it here alone.
                  - {name: KINDLING_URL, value: "https://boot.example.com"}
