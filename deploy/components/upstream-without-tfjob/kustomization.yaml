# For the kustomization that installs Kubeflow's training-operator v1.9: it stops running TFJobs, and keeps its other kinds.
# Its TFJob CRD stays, marked against pruning. Once that is in the cluster, add upstream-without-tfjob-crd.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Added to the command, so that your own arguments neither go nor replace these.
  # If they have --enable-scheme flags, which add to these, take out the one for tfjob.
  - target: { kind: Deployment, name: training-operator }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/command/-, value: --enable-scheme=jaxjob }
      - { op: add, path: /spec/template/spec/containers/0/command/-, value: --enable-scheme=mpijob }
      - { op: add, path: /spec/template/spec/containers/0/command/-, value: --enable-scheme=paddlejob }
      - { op: add, path: /spec/template/spec/containers/0/command/-, value: --enable-scheme=pytorchjob }
      - { op: add, path: /spec/template/spec/containers/0/command/-, value: --enable-scheme=xgboostjob }
  - patch: |
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: validator.training-operator.kubeflow.org
      webhooks:
        - name: validator.tfjob.training-operator.kubeflow.org
          $patch: delete
  - patch: |
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: tfjobs.kubeflow.org
        annotations:
          argocd.argoproj.io/sync-options: Prune=false,Delete=false
          kustomize.toolkit.fluxcd.io/prune: disabled
          helm.sh/resource-policy: keep
