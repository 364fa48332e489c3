apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: systems.konsort.dev
spec:
  group: konsort.dev
  scope: Cluster
  names: {kind: System, plural: systems, singular: system}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Owner, type: string, jsonPath: .spec.owner}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Running, type: string, jsonPath: '.status.conditions[?(@.type=="ChildrenReady")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Problem, type: string, priority: 1, jsonPath: '.status.conditions[?(@.status=="False")].message'}
      schema:
        openAPIV3Schema:
          description: Components, and the typed resources that they use, in each of their environments.
          type: object
          required: [spec]
          properties:
            spec:
              description: The body of a system.yaml.
              type: object
              required: [owner, environments]
              properties:
                system: {type: string, description: "The System's own name."}
                owner: {type: string, description: "The team that answers for it."}
                description: &description {type: string, description: "For people."}
                autonomy: &foreign {x-kubernetes-preserve-unknown-fields: true, description: "For other tools. It has no effect."}
                lang: *foreign
                promote: *foreign
                registries: *foreign
                repo: *foreign
                secretStore:
                  description: The store of External Secrets that holds what is external.
                  type: object
                  properties:
                    name: {type: string, description: "Its name."}
                    kind: {type: string, description: "ClusterSecretStore, by default, or SecretStore."}
                gateway:
                  description: The Gateway to which exposed components attach.
                  type: object
                  properties:
                    name: {type: string, description: "traefik-gateway by default."}
                    namespace: {type: string, description: "kube-system by default."}
                environments:
                  description: Each gets the namespace <system>-<name>.
                  type: object
                  additionalProperties:
                    type: object
                    nullable: true
                    properties:
                      description: *description
                      host: {type: string, description: "The host name of its exposed components. It may hold {component}, {system} and {env}."}
                      backup:
                        description: Backups of each of its databases.
                        type: object
                        properties:
                          to: {x-kubernetes-preserve-unknown-fields: true, description: "A bucket resource, or {secret: NAME}."}
                          schedule: {type: string, description: "Five cron fields, in UTC. 0 3 * * * by default."}
                          retention: {type: string, description: "Days or weeks. 30d by default."}
                          s3:
                            description: Where that bucket is, for CloudNativePG.
                            type: object
                            properties: {endpoint: {type: string}, bucket: {type: string}}
                      autonomy: *foreign
                      lang: *foreign
                      promote: *foreign
                      registries: *foreign
                      repo: *foreign
                      observability: *foreign
                      operators: *foreign
                      policy: *foreign
                      url: *foreign
                components:
                  description: The programs of the application.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      type: {type: string, enum: [service, website, library], description: "A library never runs."}
                      description: *description
                      image: &image {type: string, description: "The container's image."}
                      port: {x-kubernetes-int-or-string: true, description: "The container's port, which also gets a Service."}
                      replicas: &replicas {x-kubernetes-int-or-string: true, description: "How many pods run. 1 by default."}
                      env: &env {type: object, x-kubernetes-preserve-unknown-fields: true, description: "Variables, as text, whole numbers or booleans."}
                      uses: {type: array, items: {type: string}, description: "The resources whose variables it gets."}
                      provides: {type: array, items: {type: string}, description: "The APIs that it serves."}
                      consumes: {type: array, items: {type: string}, description: "The APIs that it calls."}
                      probes:
                        description: HTTP paths on its port.
                        type: object
                        properties: {liveness: {type: string}, readiness: {type: string}}
                      user: {x-kubernetes-int-or-string: true, description: "The user that it runs as, which is not root."}
                      volumes:
                        description: The path of each writable folder. With this key, all others are read-only.
                        type: object
                        additionalProperties: {type: string}
                      resources: &resources
                        description: The container's requests and limits.
                        type: object
                        properties:
                          requests: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          limits: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      secretRefs: {type: array, items: {type: string}, description: "Existing Secrets, whose keys become variables."}
                      secrets: &secrets
                        description: Secrets to make, whose keys become variables.
                        type: array
                        items:
                          type: object
                          required: [name]
                          properties:
                            name: {type: string, description: "The Secret's name."}
                            generate: {type: array, items: {type: string}, description: "The keys that get random values, once."}
                            length: {x-kubernetes-int-or-string: true, description: "The length of those values. 32 by default."}
                            remote:
                              description: Where the values are in the secret store.
                              type: object
                              properties:
                                keys: {type: array, items: {type: string}, description: "The keys to read."}
                                path: {type: string, description: "{system}-{env}-{secret} by default. It may also hold {component}."}
                                refreshInterval: &refreshInterval {type: string, description: "How often they are read again. 1h by default."}
                      expose:
                        description: Gives it an HTTPRoute in each environment that has a host.
                        type: object
                        properties:
                          host: {type: string, description: "What stands for {component} there. Its name by default."}
                      metrics: {type: string, description: "The path on its port that Prometheus scrapes."}
                      external: {x-kubernetes-preserve-unknown-fields: true, description: "Refused, since Konsort deploys no manifests that are kept elsewhere."}
                      instances:
                        description: The environments in which it runs. Only dev by default.
                        type: object
                        additionalProperties:
                          type: object
                          nullable: true
                          properties: {image: *image, replicas: *replicas, env: *env, resources: *resources, secrets: *secrets}
                      autonomy: *foreign
                      lang: *foreign
                      promote: *foreign
                      registries: *foreign
                      repo: *foreign
                apis:
                  description: What components provide and consume. They get no objects.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      type: {type: string, enum: [openapi, grpc, graphql, events]}
                      description: *description
                      broker: {type: string, description: "For events, the broker resource that carries them."}
                resources:
                  description: The typed resources. Every other key of one is an input of its type, as `konsort plugin inspect TYPE` lists them.
                  type: object
                  additionalProperties:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type: {type: string, description: "database, bucket, cache, broker, or a type from the host's --plugins folder."}
                      description: *description
                      external: &external {x-kubernetes-preserve-unknown-fields: true, description: "Whether someone else runs it."}
                      remote: &remote
                        description: Where an external one's keys are in the secret store.
                        type: object
                        properties:
                          path: {type: string, description: "{system}-{env}-{resource} by default."}
                          refreshInterval: *refreshInterval
                          s3:
                            description: Where an external bucket is, for CloudNativePG's backups.
                            type: object
                            properties:
                              endpoint: {type: string}
                              bucket: {type: string}
                              region: {type: string}
                              forcePathStyle: {x-kubernetes-preserve-unknown-fields: true}
                      instances:
                        description: What differs in one environment.
                        type: object
                        additionalProperties:
                          type: object
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties: {external: *external, remote: *remote}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceinstances.konsort.dev
spec:
  group: konsort.dev
  scope: Namespaced
  names: {kind: ResourceInstance, plural: resourceinstances, singular: resourceinstance}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.type}
        - {name: Secret, type: string, jsonPath: .status.secret}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Running, type: string, jsonPath: '.status.conditions[?(@.type=="ChildrenReady")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Problem, type: string, priority: 1, jsonPath: '.status.conditions[?(@.status=="False")].message'}
      schema:
        openAPIV3Schema:
          description: One server of a resource type, with its connection Secret <name>-app.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [type]
              properties:
                type:
                  description: database, bucket, cache, broker, generated-secret, or a type from the host's --plugins folder.
                  type: string
                settings:
                  description: The type's inputs, as `konsort plugin inspect TYPE` lists them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
