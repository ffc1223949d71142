{{- if .Values.serviceMonitor.enabled }}
{{- $selector := include "tfjob.selector" (list . "operator") }}
{{- $labels := include "tfjob.labels" (list . "operator") -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tfjob.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (fromYaml $selector) .Values.serviceMonitor.labels (fromYaml $labels) | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
