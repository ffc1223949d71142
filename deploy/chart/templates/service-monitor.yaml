{{- if .Values.serviceMonitor.enabled }}
{{- $labels := include "tfjob.labels" (list . "operator") -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tfjob.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (fromYaml $labels) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
