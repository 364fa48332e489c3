apiVersion: example.com/v1
kind: Release
metadata:
  name: checkout
spec:
  image: example.com/checkout:2.0
  replicas: 3
  migrate: [checkout, migrate]
  bakeSeconds: 300
