apiVersion: example.com/v1
kind: Wiki
metadata:
  name: handbook
spec:
  image: example.com/wiki:1.0
