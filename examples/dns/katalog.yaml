# Calls an HTTP API, and cleans up on delete. Build it first, with `konsort plugin build plugin`.
# Put the address of your own API in both places: it takes GET, PUT and DELETE at /records/NAME.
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
            grants: {http: [dns.example.com]}
            limits: {timeout: 10s}
