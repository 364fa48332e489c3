# Two operators in one: a Shop from YAML and a built-in plugin, and a StatusPage from a Wasm reconciler.
# Build that first, with `konsort plugin build plugin`.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: shop
spec:
  crds:
    shop:
      crdFile: crds.yaml
      crFiles: [shop.yaml]
      imports:
        - motif: cache
          as: sessions
          with:
            memory: "{{ .spec.cacheMemory }}"
      operatorBox:
        reconciler:
          workers: 2
        onReconcile:
          deployments:
            - name: "{{ .metadata.name }}"
              image: "{{ .spec.image }}"
              replicas: "{{ .spec.replicas }}"
              port: 8080
              uses: [sessions] # gets REDIS_URL and the rest
          services:
            - name: "{{ .metadata.name }}"
              port: 80
              targetPort: 8080
        status:
          ready: children
          fields:
            - path: url
              value: "http://{{ .metadata.name }}.{{ .metadata.namespace }}.svc"

    statuspage:
      crdFile: crds.yaml
      crFiles: [status-page.yaml]
      dependsOn: [shop]
      operatorBox:
        reconciler:
          constructor:
            plugin: ./plugin/status-page.wasm
            args:
              image: nginxinc/nginx-unprivileged:1.27
            managedResources: [{kind: ConfigMap}, {kind: Deployment}, {kind: Service}]
            grants:
              read: [{kind: Deployment}]
        status:
          ready: children
