apiVersion: v1
kind: ConfigMap
metadata: {{ include "konsort.metadata" . }}
data: {{ toJson .Values.operator.files }}
binaryData: {{ toJson .Values.operator.binaryFiles }}
{{- if .Values.installCrds }}
{{- range .Values.operator.crds }}
---
{{ . }}
{{- end }}
{{- end }}
