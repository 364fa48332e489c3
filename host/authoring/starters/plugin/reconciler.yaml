apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: PLUGIN_NAME
spec:
  crds:
    greeting:
      apiTypes: {group: example.com, version: v1, kind: Greeting, plural: greetings}
      crFiles: [cr.yaml]
      operatorBox:
        reconciler:
          constructor:
            plugin: ./PLUGIN_NAME.wasm
            managedResources: [{kind: ConfigMap}]
        status:
          ready: children
