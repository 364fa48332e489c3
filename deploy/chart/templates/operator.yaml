apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "konsort.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "konsort.labels" . }}
  {{- /* Argo CD would otherwise copy the files into an annotation, which holds only 256 KiB. */}}
  annotations: {argocd.argoproj.io/sync-options: ServerSideApply=true}
data: {{ toJson .Values.operator.files }}
binaryData: {{ toJson .Values.operator.binaryFiles }}
{{- if .Values.installCrds }}
{{- range .Values.operator.crds }}
---
{{ . }}
{{- end }}
{{- end }}
