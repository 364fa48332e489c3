apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: websites
spec:
  crds:
    website:
      crdFile: crd.yaml
      crFiles: [cr.yaml]
      operatorBox:
        onReconcile:
          deployments:
            - name: "{{ .metadata.name }}"
              image: "{{ .spec.image }}"
              replicas: "{{ .spec.replicas }}"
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
