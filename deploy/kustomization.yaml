# Install or upgrade:  kubectl apply -k deploy
# Uninstall:           kubectl delete -k deploy/manifests
# Deleting this directory instead would delete the CRD, and with it every TFJob.
# The pods wait for a Secret with Valkey's password: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd.yaml
  - namespace.yaml
  - manifests
# On OpenShift:
# components: [components/openshift]
images:
  # No image is published: set newName to where you pushed yours, and add its newTag.
  - name: tfjob-operator
    newName: tfjob-operator
