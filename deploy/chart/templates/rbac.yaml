{{- $name := include "konsort.name" . }}
{{- $clusterName := include "konsort.clusterName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{ include "konsort.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ include "konsort.metadata" . }}
rules:
  {{- range .Values.operator.rules }}
  - {{ toJson . }}
  {{- end }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, patch]}
  {{- if .Values.shards }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, patch, delete]}
  {{- end }}
  {{- if .Values.webhooks.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "konsort.certificate" . }}]
    verbs: [get, list, watch{{ if not .Values.webhooks.issuerRef }}, create, patch{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ include "konsort.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- if or .Values.operator.clusterRules .Values.webhooks.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $clusterName }}, labels: {{ include "konsort.labels" . }}}
rules:
  {{- range .Values.operator.clusterRules }}
  - {{ toJson . }}
  {{- end }}
  {{- if .Values.webhooks.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $clusterName }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $clusterName }}, labels: {{ include "konsort.labels" . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterName }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
