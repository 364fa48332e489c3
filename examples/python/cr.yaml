apiVersion: example.com/v1
kind: Subnet
metadata:
  name: office
spec:
  cidr: 192.0.2.0/26
