{{- /* Routes that show CRs stay on the pod's loopback. */ -}}
apiVersion: v1
kind: Service
metadata: {{ include "konsort.metadata" . }}
spec:
  selector: {{ include "konsort.labels" . }}
  ports:
    - {name: probes, port: 8081}
    {{- if .Values.webhooks.enabled }}
    - {name: webhooks, port: {{ .Values.webhooks.port }}}
    {{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "konsort.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "konsort.labels" . | fromJson) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{ include "konsort.labels" . }}
  endpoints: [{port: probes, path: /metrics}]
{{- end }}
