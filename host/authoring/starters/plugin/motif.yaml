apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: PLUGIN_NAME
spec:
  crds:
    greeting:
      apiTypes: {group: example.com, version: v1, kind: Greeting, plural: greetings}
      crFiles: [cr.yaml]
      imports:
        - motif: ./PLUGIN_NAME.wasm
          as: greeting
          with:
            name: "{{ .spec.name }}"
      operatorBox:
        status:
          ready: children
