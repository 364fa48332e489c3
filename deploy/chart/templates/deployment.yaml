{{- $labels := include "konsort.labels" . -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "konsort.metadata" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $labels }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "konsort.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "konsort.name" . }}
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{ mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toJson }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      containers:
        - name: konsort
          image: {{ quote .Values.image }}
          args:
            - run
            - --leader-elect
            {{- with .Values.shards }}
            - --shards={{ . }}
            {{- end }}
            - --log-format=json
            - --listen=127.0.0.1:8080
            - --probe-listen=:8081
            - --bundle=/etc/konsort
            {{- if .Values.webhooks.enabled }}
            - --webhook-listen=:{{ .Values.webhooks.port }}
            {{- if eq .Values.webhooks.failurePolicy "Fail" }}
            - --webhook-fail-closed
            {{- end }}
            {{- if .Values.webhooks.issuerRef }}
            - --webhook-secret={{ include "konsort.certificate" . }}
            {{- end }}
            {{- end }}
            {{- if .Values.operator.gateway }}
            - --gateway-listen=:8082
            {{- if .Values.gateway.tlsSecret }}
            - --gateway-tls-cert=/etc/gateway/tls.crt
            - --gateway-tls-key=/etc/gateway/tls.key
            {{- end }}
            {{- end }}
            {{- if .Values.operator.namespaced }}
            - --namespace={{ .Release.Namespace }}
            {{- end }}
            {{- range $prefix, $key := .Values.trust }}
            - {{ printf "--trust=%s=%s" $prefix $key | toJson }}
            {{- end }}
            {{- range concat .Values.operator.args .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - {name: KONSORT_CACHE, value: /var/cache/konsort}
            {{- if .Values.registrySecret }}
            - {name: DOCKER_CONFIG, value: /etc/docker}
            {{- end }}
            {{- if .Values.caConfigMap }}
            {{- /* This replaces the usual folder, so that is listed too. */}}
            - {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/ssl/private-ca"}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: probes, containerPort: 8081}
            {{- if .Values.webhooks.enabled }}
            - {name: webhooks, containerPort: {{ .Values.webhooks.port }}}
            {{- end }}
            {{- if .Values.operator.gateway }}
            - {name: gateway, containerPort: 8082}
            {{- end }}
          startupProbe: {httpGet: {path: /health, port: probes}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /health, port: probes}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /ready, port: probes}, timeoutSeconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: bundle, mountPath: /etc/konsort, readOnly: true}
            - {name: cache, mountPath: /var/cache/konsort}
            {{- if .Values.registrySecret }}
            - {name: registry, mountPath: /etc/docker, readOnly: true}
            {{- end }}
            {{- if .Values.caConfigMap }}
            - {name: private-ca, mountPath: /etc/ssl/private-ca, readOnly: true}
            {{- end }}
            {{- if and .Values.operator.gateway .Values.gateway.tlsSecret }}
            - {name: gateway, mountPath: /etc/gateway, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: bundle, configMap: {name: {{ include "konsort.name" . }}}}
        - {name: cache, emptyDir: {}}
        {{- with .Values.registrySecret }}
        - {name: registry, secret: {secretName: {{ quote . }}, items: [{key: .dockerconfigjson, path: config.json}]}}
        {{- end }}
        {{- with .Values.caConfigMap }}
        - {name: private-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- if and .Values.operator.gateway .Values.gateway.tlsSecret }}
        - {name: gateway, secret: {secretName: {{ quote .Values.gateway.tlsSecret }}}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
