# A reconciler in Python. Build it first:
#   pip install componentize-py
#   componentize-py -d ../../wit -w reconciler componentize app -o subnet.wasm
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: subnets
spec:
  crds:
    subnet:
      apiTypes: {group: example.com, version: v1, kind: Subnet}
      crFiles: [cr.yaml]
      operatorBox:
        reconciler:
          constructor:
            plugin: ./subnet.wasm
            managedResources: [{kind: ConfigMap}]
        status:
          ready: children
