{{- if .Values.operator.gateway }}
{{- /* A Service of its own can be made public without the probes and the webhooks. */}}
{{- $name := printf "%s-gateway" (include "konsort.name" . | trunc 55) }}
{{- $metadata := merge (dict "name" $name) (include "konsort.metadata" . | fromJson) }}
apiVersion: v1
kind: Service
metadata: {{ toJson $metadata }}
spec:
  type: {{ quote .Values.gateway.serviceType }}
  selector: {{ include "konsort.labels" . }}
  ports: [{name: gateway, port: 8080, targetPort: gateway}]
{{- $ingress := .Values.gateway.ingress }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{ merge (dict "annotations" $ingress.annotations) $metadata | toJson }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls: [{hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: gateway}}}}]
{{- end }}
{{- end }}
