# The operator without its CRD and namespace. optional/ holds the further rights that some flags need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - user-roles.yaml
  - valkey.yaml
  - operator.yaml
