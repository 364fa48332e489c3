apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
  namespace: default
spec:
  image: nginxinc/nginx-unprivileged:1.27
