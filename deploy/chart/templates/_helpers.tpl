{{/* Objects are named after the Katalog and not the release, since the host looks for them by that name. */}}
{{- define "konsort.name" -}}
{{ required "there is no operator: pass the output of `konsort generate values` with --values" .Values.operator.name }}
{{- end }}

{{- define "konsort.clusterName" -}}
{{ include "konsort.name" . }}{{ if .Values.operator.namespaced }}.{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "konsort.labels" -}}
{"app.kubernetes.io/name": "konsort", "app.kubernetes.io/instance": "{{ include "konsort.name" . }}"}
{{- end }}

{{- define "konsort.metadata" -}}
{"name": "{{ include "konsort.name" . }}", "namespace": "{{ .Release.Namespace }}", "labels": {{ include "konsort.labels" . }}}
{{- end }}

{{- define "konsort.certificate" -}}
{{ include "konsort.name" . }}-{{ if .Values.webhooks.issuerRef }}issued{{ else }}webhook{{ end }}
{{- end }}
