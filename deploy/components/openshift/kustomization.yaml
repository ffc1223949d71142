# OpenShift gives each namespace its own user ids, and refuses a pod that names another.
# Elsewhere the ids must stay: Valkey's image would run as root.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=tfjob-operator
    patch: |
      - { op: remove, path: /spec/template/spec/securityContext/runAsUser }
      - { op: remove, path: /spec/template/spec/securityContext/runAsGroup }
