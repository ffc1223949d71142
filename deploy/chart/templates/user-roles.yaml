{{- if .Values.userRoles }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tfjob.globalName" . }}-view
  labels:
    {{- include "tfjob.labels" (list . "user-role") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-view: 'true'
rules:
  - apiGroups: [kubeflow.org]
    resources: [{{ include "tfjob.resources" (list . "") }}]
    verbs: [get, list, watch]
  - apiGroups: [kubeflow.org]
    resources: [{{ include "tfjob.resources" (list . "/status") }}]
    verbs: [get]
  {{- with include "tfjob.resources" (list . "/scale") }}
  - apiGroups: [kubeflow.org]
    resources: [{{ . }}]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tfjob.globalName" . }}-edit
  labels:
    {{- include "tfjob.labels" (list . "user-role") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-edit: 'true'
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-admin: 'true'
rules:
  - apiGroups: [kubeflow.org]
    resources: [{{ include "tfjob.resources" (list . "") }}]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [kubeflow.org]
    resources: [{{ include "tfjob.resources" (list . "/status") }}]
    verbs: [get]
  {{- with include "tfjob.resources" (list . "/scale") }}
  - apiGroups: [kubeflow.org]
    resources: [{{ . }}]
    verbs: [get, update, patch]
  {{- end }}
{{- end }}
