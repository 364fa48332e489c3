apiVersion: example.com/v1
kind: StatusPage
metadata:
  name: board
  namespace: default
spec:
  title: The book shop
  deployments: [books]
