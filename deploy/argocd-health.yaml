# Teaches Argo CD the health of each kind of job. As with a batch Job, it is Healthy only once it has succeeded.
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
data:
  resource.customizations.health.kubeflow.org_TFJob: &health |
    local status = obj.status or {}
    local holds = {}
    local message = "Waiting for the operator"
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" then
        holds[condition.type] = true
        message = condition.message or condition.type
      end
    end

    local health = "Progressing"
    if holds.Failed then
      health = "Degraded"
    elseif holds.Succeeded then
      health = "Healthy"
    elseif status.observedGeneration ~= nil and status.observedGeneration ~= obj.metadata.generation then
      return { status = health, message = "Waiting for the operator" }
    elseif holds.Suspended then
      health = "Suspended"
    end
    return { status = health, message = status.message or message }
  resource.customizations.health.kubeflow.org_PyTorchJob: *health
  resource.customizations.health.kubeflow.org_XGBoostJob: *health
  resource.customizations.health.kubeflow.org_JAXJob: *health
  resource.customizations.health.kubeflow.org_PaddleJob: *health
