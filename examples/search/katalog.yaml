# A fifth resource type. Build it first, with `konsort plugin build plugin`.
# With `--systems --plugins plugin`, a System can say `type: search` too.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: wikis
spec:
  crds:
    wiki:
      apiTypes: {group: example.com, version: v1, kind: Wiki}
      crFiles: [cr.yaml]
      imports:
        - motif: ./plugin/search.wasm
          as: index
      operatorBox:
        onReconcile:
          deployments:
            - name: "{{ .metadata.name }}"
              image: "{{ .spec.image }}"
              uses: [index] # gets MEILI_URL and MEILI_KEY
        status:
          ready: children
