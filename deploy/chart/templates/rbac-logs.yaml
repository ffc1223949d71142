{{- define "tfjob.logRules" -}}
- apiGroups: ['']
  resources: [pods/log]
  verbs: [get]
{{- end -}}

{{- if .Values.readLogs }}
{{ include "tfjob.grant" (dict "root" . "name" (printf "%s-logs" (include "tfjob.globalName" .)) "namespace" .Values.watchNamespace "rules" (include "tfjob.logRules" .)) }}
{{- end }}
