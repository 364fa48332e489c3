# The operator itself. `konsort generate values` writes this block from a Katalog.
operator:
  name: ""
  namespaced: false
  gateway: false
  needsWebhooks: false
  args: []
  clusterRules: []
  rules: []
  crds: {}
  files: {}
  binaryFiles: {}

# No image is published: build one from deploy/Dockerfile.
image: konsort:0.1.0
imagePullSecrets: []
replicas: 2
# With 0, one replica reconciles every CR and the others stand by. Otherwise the replicas share this many shards of the CRs.
shards: 0

# Each prefix of oci:// references, and the cosign public key for it, in PEM. With any, every such reference must be signed.
trust: {}

# Turn this off where the CRDs are installed some other way, or by another release.
installCrds: true

webhooks:
  enabled: true
  port: 9443
  # With Ignore, a CR that is written while no replica answers is still checked when it is reconciled.
  failurePolicy: Ignore
  # A cert-manager issuerRef, such as {name: internal-ca, kind: ClusterIssuer}. Without one the host makes a certificate.
  issuerRef: {}

# These apply if the Katalog has a gateway. Its Service is <name>-gateway, on port 8080.
gateway:
  serviceType: ClusterIP
  # A Secret of the type kubernetes.io/tls, with which the host itself serves HTTPS.
  tlsSecret: ""
  ingress:
    # With a host, the chart makes an Ingress.
    host: ""
    className: ""
    tlsSecret: ""
    annotations: {}

serviceMonitor:
  enabled: false
  labels: {}

# A Secret of the type kubernetes.io/dockerconfigjson, for oci:// references.
registrySecret: ""

# A ConfigMap of PEM certificates. Registries and HTTP grants trust them, as well as the public authorities.
caConfigMap: ""

# More variables for the host, such as {name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}.
env: []

# Added to the pod's securityContext. It names no user, so the image's applies, or the one that OpenShift assigns.
podSecurityContext: {}

# There is no memory limit by default, since compiling a large plugin takes a few hundred MiB for a moment.
resources:
  requests: {cpu: 50m, memory: 64Mi}

extraArgs: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
