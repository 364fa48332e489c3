# What each release runs for `scripts/record-state`. The recorded states were made from it, so it never changes.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: frozen
spec:
  crds:
    site:
      crdFile: crds.yaml
      imports:
        - {motif: database, as: db}
        - {motif: ./motif-1.0.wasm, as: sessions}
      operatorBox:
        onCreate:
          secrets: [{name: signing-key, once: true, data: {key: "{{ randomAlphanumeric 24 }}"}}]
          jobs: [{name: seed, image: example.com/seed:1}]
        onReconcile:
          configMaps: [{name: settings, data: {greeting: "{{ .spec.greeting }}"}}]
          deployments:
            - name: web
              image: example.com/web:1
              port: 8080
              env: [{name: GREETING, value: "{{ .spec.greeting }}"}]
              envFrom: {secretRef: [signing-key], configMapRef: [settings]}
              uses: [db, sessions]
          services: [{name: web, port: 80, targetPort: 8080}]
        onDelete:
          jobs: [{name: farewell, image: example.com/seed:1}]
    probe:
      crdFile: crds.yaml
      operatorBox:
        reconciler:
          constructor:
            plugin: ./reconciler-1.0.wasm
            managedResources: [{kind: ConfigMap}]
            limits: {timeout: 60s}
