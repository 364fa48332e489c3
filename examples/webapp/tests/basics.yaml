apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: basics
spec:
  katalog: ../katalog.yaml
  cr: ../cr.yaml
  expect:
    noErrors: true
    steady: true
    noObjects: [StatefulSet, Job]
    status: {url: "http://blog.example.com"}
    objects:
      - kind: Deployment
        metadata: {name: blog}
        spec:
          template:
            spec:
              containers:
                - name: blog
                  env: [{name: LOG_LEVEL, value: info}]
                  resources: {requests: {cpu: 100m}}
                - name: access-log
      - {kind: Ingress, metadata: {name: blog}, spec: {rules: [{host: blog.example.com}]}}
      - {kind: HorizontalPodAutoscaler, metadata: {name: blog}, spec: {minReplicas: 2, maxReplicas: 5}}
      - {kind: PodDisruptionBudget, metadata: {name: blog}, spec: {maxUnavailable: 1}}
  steps:
    - name: it is ready once its pods are
      ready: [Deployment/blog, PodDisruptionBudget/blog]
      expect:
        conditions: [{type: Ready, status: "True"}]
    - name: new config rolls the pods
      edit: {spec: {config: {motd: Goodbye}}}
      expect:
        ops:
          - {verb: update, resource: configmaps}
          - {verb: update, resource: deployments}
    - name: a cache can be added
      edit: {spec: {cache: true}}
      expect:
        objects:
          - kind: Deployment
            metadata: {name: blog}
            spec: {template: {spec: {containers: [{name: blog, env: [{name: REDIS_URL}]}]}}}
    - name: a range that is upside down is refused
      edit: {spec: {replicas: {min: 9}}}
      expect:
        denied: self.min <= self.max
