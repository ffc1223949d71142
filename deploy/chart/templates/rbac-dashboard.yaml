{{- define "tfjob.reviewRules" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end -}}

{{- if eq (include "tfjob.dashboardAuth" .) "kubernetes" }}
{{ include "tfjob.grant" (dict "root" . "name" (printf "%s-dashboard" (include "tfjob.globalName" .)) "rules" (include "tfjob.reviewRules" .)) }}
{{- end }}
