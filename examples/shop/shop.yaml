apiVersion: example.com/v1
kind: Shop
metadata:
  name: books
  namespace: default
spec:
  image: nginxinc/nginx-unprivileged:1.27
  replicas: 2
  cacheMemory: 128Mi
