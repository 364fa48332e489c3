apiVersion: frozen.test/v1
kind: Site
metadata: {name: acme, namespace: default}
spec: {greeting: hello}
---
apiVersion: frozen.test/v1
kind: Probe
metadata: {name: sensor, namespace: default}
spec: {value: 1, parts: [a]}
---
apiVersion: konsort.dev/v1alpha1
kind: System
metadata: {name: store}
spec:
  owner: team-store
  environments: {dev: {}}
  components:
    api: {type: service, image: example.com/api:1, port: 8080, uses: [orders, sessions, uploads, events]}
  resources:
    orders: {type: database}
    sessions: {type: cache}
    uploads: {type: bucket}
    events: {type: broker}
