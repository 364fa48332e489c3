# A state machine: migrate, try a canary, then promote. Build it first, with `konsort plugin build plugin`.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: releases
spec:
  crds:
    release:
      apiTypes: {group: example.com, version: v1, kind: Release}
      crFiles: [cr.yaml]
      operatorBox:
        reconciler:
          constructor:
            plugin: ./plugin/release.wasm
            managedResources: [{kind: Job}, {kind: Deployment}]
        status:
          ready: children
