apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: websites
spec:
  crds:
    website:
      apiTypes: {group: example.com, version: v1, kind: Website}
      schema: # becomes the CRD
        spec:
          image: string | required=true
          replicas: integer | default=1 minimum=0
          env: map[string]string
        status:
          url: string
        columns: [{name: URL, path: status.url}]
      crFiles: [cr.yaml]
      operatorBox:
        onReconcile:
          deployments:
            - name: "{{ .metadata.name }}"
              image: "{{ .spec.image }}"
              replicas: "{{ .spec.replicas }}"
              env: "{{ .spec.env }}"
              port: 8080
          services:
            - name: "{{ .metadata.name }}"
              port: 80
              targetPort: 8080
        status:
          ready: children # a Website is Ready only once its pods are
          fields:
            - path: url
              value: "http://{{ .metadata.name }}.{{ .metadata.namespace }}.svc"
