imports: [{motif: cache}]
operatorBox:
  reconciler: {workers: 4, resync: 1h, timeout: 20s, queue: {retryBackoff: {max: 2s}}}
  onCreate:
    secrets: [{once: true, data: {password: "{{ randomAlphanumeric 24 }}"}}]
  onReconcile:
    configMaps:
      - {name: "{{ .metadata.name }}-{{ .item }}", forEach: {field: spec.parts}, data: {value: "{{ .spec.value }}"}}
      # In another namespace, so that it needs a finalizer.
      - {namespace: default, data: {value: "{{ .spec.value }}"}}
    deployments: [{image: "web:{{ .spec.value }}", port: 80, when: [{field: spec.serves, equals: true}]}]
    services: [{port: 80, when: [{field: spec.serves, equals: true}]}]
  status:
    fields: [{path: value, value: "{{ .spec.value }}"}]
