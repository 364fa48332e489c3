# Three components, two databases, all four types, and a production database that is external.
#   konsort system render -f system.yaml
#   konsort run --local --systems, and then: kubectl apply -f system.yaml
# The prod environment needs the CRDs of External Secrets; until they exist, status says so.
apiVersion: konsort.dev/v1alpha1
kind: System
metadata:
  name: store
spec:
  owner: team-store
  environments: {dev: {}, prod: {}}
  secretStore: {name: vault}
  components:
    api:
      type: service
      image: example.com/store/api:1.4.0
      port: 8080
      env: {LOG_LEVEL: info}
      uses: [orders, sessions, uploads, events]
      instances:
        dev: {}
        prod: {replicas: 3}
    reports:
      type: service
      image: example.com/store/reports:0.9.2
      uses: [orders, warehouse, events] # two databases: ORDERS_DATABASE_URL and WAREHOUSE_DATABASE_URL
      instances: {dev: {}, prod: {}}
    web:
      type: website
      image: example.com/store/web:2.1.0
      port: 3000
      instances: {dev: {}, prod: {}}
  resources:
    orders:
      type: database
      superuser: false
      instances:
        prod:
          external: true
          remote: {path: "databases/{system}/{resource}"}
    warehouse:
      type: database
      superuser: false
      storage: 2Gi
      instances:
        prod: {storage: 50Gi}
    sessions: {type: cache, memory: 128Mi}
    uploads: {type: bucket}
    events: {type: broker}
