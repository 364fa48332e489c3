apiVersion: example.com/v1
kind: DnsRecord
metadata:
  name: www
spec:
  host: www.example.com
  address: 192.0.2.10
