# The benchmark's operator on kro.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: site
spec:
  schema:
    group: bench.example.com
    apiVersion: v1
    kind: Site
    spec:
      image: string | required=true
      replicas: integer | default=1
      greeting: string | default="hello"
    status:
      url: ${"http://" + service.metadata.name + "." + service.metadata.namespace + ".svc"}
  resources:
    - id: config
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}"}
        data: {greeting: "${schema.spec.greeting}"}
    - id: deployment
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${schema.metadata.name}"}
        spec:
          replicas: ${schema.spec.replicas}
          selector:
            matchLabels: {site: "${schema.metadata.name}"}
          template:
            metadata:
              labels: {site: "${schema.metadata.name}"}
            spec:
              containers: [{name: site, image: "${schema.spec.image}", ports: [{containerPort: 8080}]}]
    - id: service
      template:
        apiVersion: v1
        kind: Service
        metadata: {name: "${schema.metadata.name}"}
        spec:
          selector: {site: "${schema.metadata.name}"}
          ports: [{port: 80, targetPort: 8080}]
