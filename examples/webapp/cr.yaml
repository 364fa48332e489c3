apiVersion: example.com/v1
kind: WebApp
metadata:
  name: blog
  namespace: default
spec:
  image: nginxinc/nginx-unprivileged:1.27
  host: blog.example.com
  env: {LOG_LEVEL: info}
  config: {motd: Hello}
