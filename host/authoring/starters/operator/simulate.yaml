apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: websites
spec:
  katalog: katalog.yaml
  cr: cr.yaml
  expect:
    steady: true
    noErrors: true
    ops:
      - {cycle: 1, verb: create, resource: deployments, name: hello}
      - {cycle: 1, verb: create, resource: services, name: hello}
  steps:
    - name: it is ready once its pods are
      ready: Deployment/hello
      expect:
        conditions: [{type: Ready, status: "True"}]
