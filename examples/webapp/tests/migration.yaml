apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: migration
spec:
  katalog: ../katalog.yaml
  cr: ../cr.yaml
  steps:
    - name: the migration waits for the database
      edit: {spec: {image: "blog:1", database: true, migration: [migrate]}}
      expect:
        noObjects: [Job]
        conditions: [{type: Ready, status: "False", message: Job/blog-migrate waits for}]
    - name: the new image waits for the migration
      ready: [PersistentVolumeClaim, StatefulSet]
      expect:
        ops: [{verb: create, resource: jobs}]
        absent: [{resource: deployments}]
    - name: then it serves
      ready: Job/blog-migrate
      expect:
        objects: &serves-1
          - kind: Deployment
            metadata: {name: blog}
            spec: {template: {spec: {containers: [{name: blog, image: "blog:1"}]}}}
    - name: each new image has a migration of its own
      ready: Deployment/blog
      edit: {spec: {image: "blog:2"}}
      expect:
        ops: [{verb: delete, resource: jobs}, {verb: create, resource: jobs}]
    - name: if that fails, the old image stays
      fail: Job/blog-migrate
      expect:
        objects: *serves-1
        conditions: [{type: Stalled, status: "True", message: Deployment/blog waits for Job/blog-migrate}]
    - name: the data outlives the WebApp
      delete: true
      expect:
        noObjects: [Deployment, StatefulSet]
        objects: [{kind: PersistentVolumeClaim, metadata: {name: blog-db-data}}]
