# The operator that `--systems` adds.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: systems
spec:
  crds:
    system:
      crdFile: system-crds.yaml
      operatorBox:
        reconciler:
          workers: 1 # so that of two Systems which want one name, only one gets it
          resync: 5m
          constructor:
            plugin: system
            managedResources:
              - {kind: Namespace}
              - {kind: Deployment}
              - {kind: Service}
              - {kind: ResourceInstance}
              - {apiVersion: external-secrets.io/v1, kind: ExternalSecret}
              - {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute}
            grants:
              read: [{kind: Namespace}, {kind: System}]
              namespaces: ["*"]
            limits: {timeout: 20s}
    resourceinstance:
      crdFile: system-crds.yaml
      operatorBox:
        reconciler:
          workers: 4
          resync: 5m
          constructor:
            plugin: system
            managedResources: [{kind: Secret}]
            limits: {timeout: 5s}
