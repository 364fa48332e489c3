# The same operator as a Wasm constructor: tests/plugins/site.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: bench
spec:
  crds:
    site:
      crdFile: ./crd.yaml
      operatorBox:
        reconciler:
          workers: 8
          resync: 30s
          constructor:
            plugin: ./site.wasm
            managedResources: [{kind: ConfigMap}, {kind: Deployment}, {kind: Service}]
