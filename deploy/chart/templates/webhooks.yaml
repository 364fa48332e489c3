{{- if and .Values.operator.needsWebhooks (not .Values.webhooks.enabled) }}
{{- fail "this Katalog converts or protects its CRs, which needs webhooks.enabled" }}
{{- end }}
{{- if .Values.webhooks.enabled }}
{{- /* The host fills these in. It cannot create them, so they stay gone once the chart is uninstalled. */}}
{{- range list "Mutating" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata: {name: {{ include "konsort.clusterName" $ }}, labels: {{ include "konsort.labels" $ }}}
{{- end }}
{{- with .Values.webhooks.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ include "konsort.metadata" $ }}
spec:
  secretName: {{ include "konsort.certificate" $ }}
  dnsNames: [{{ include "konsort.name" $ }}.{{ $.Release.Namespace }}.svc]
  issuerRef: {{ toJson . }}
{{- end }}
{{- end }}
