# Calls an HTTP API, and cleans up on delete. Build it first, with `konsort plugin build plugin`.
# Put the address of your own API in both places: it takes GET, PUT and DELETE at /records/NAME.
# Put its token in the host's namespace: kubectl create secret generic dns --from-file=token
# If the API is gone for good, let a deleted CR go: kubectl annotate dnsrecord www konsort.dev/abandon=true
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: dns
spec:
  crds:
    record:
      apiTypes: {group: example.com, version: v1, kind: DnsRecord}
      crFiles: [cr.yaml]
      operatorBox:
        reconciler:
          resync: 10m # finds a record that was changed in the API
          constructor:
            plugin: ./plugin/dns-record.wasm
            args: {api: "https://dns.example.com"}
            limits: {timeout: 10s}
            grants:
              http:
                - host: dns.example.com
                  shadow: read # so that `diff` and a rollout see what it would write
                  headers:
                    Authorization: {prefix: "Bearer ", secretRef: {name: dns, key: token}}
