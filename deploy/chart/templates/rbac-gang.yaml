{{- define "tfjob.podGroupRules" -}}
- apiGroups: [{{ ternary "scheduling.volcano.sh" "scheduling.x-k8s.io" (eq . "volcano") }}]
  resources: [podgroups]
  verbs: [get, list, watch, create, patch, delete]
{{- end -}}

{{- define "tfjob.priorityClassRules" -}}
# A gang's minResources counts the pods of highest priority.
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
{{- end -}}

{{- with .Values.gangScheduler }}
{{- $kind := ternary "volcano" "scheduler-plugins" (eq (lower .) "volcano") }}
{{- $name := printf "%s-%s" (include "tfjob.globalName" $) $kind }}
{{ include "tfjob.grant" (dict "root" $ "name" $name "namespace" $.Values.watchNamespace "rules" (include "tfjob.podGroupRules" $kind)) }}
{{ include "tfjob.grant" (dict "root" $ "name" (printf "%s-priorities" $name) "rules" (include "tfjob.priorityClassRules" $)) }}
{{- end }}
