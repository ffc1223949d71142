# Takes the TFJob CRD out of training-operator's manifests, so that their next sync does not undo ours.
# Add it only after upstream-without-tfjob has been synced: a prune of the unmarked CRD deletes every TFJob.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: tfjobs.kubeflow.org
      $patch: delete
