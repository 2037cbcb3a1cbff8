# Lets the server read the token and the CA with which OpenShift's nodes join.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - join.yaml
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: kindling-mcs, namespace: kindling-system}
      spec:
        template:
          spec:
            containers:
              - name: mcs
                env:
                  - {name: KINDLING_OPENSHIFT_JOIN, value: "true"}
