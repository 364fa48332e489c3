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
              description: The body of a system.yaml. An unknown key is refused in status, and never dropped.
              type: object
              x-kubernetes-preserve-unknown-fields: true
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
                  description: database, bucket, cache, broker, or a type from the host's --plugins folder.
                  type: string
                settings:
                  description: The type's inputs, as `konsort plugin inspect TYPE` lists them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
