# A whole platform API: a WebApp runs an image, with what that needs. `konsort simulate .` runs its tests.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: webapps
spec:
  crds:
    webapp:
      apiTypes: {group: example.com, version: v1, kind: WebApp}
      crFiles: [cr.yaml]
      schema:
        spec:
          image: string | required=true
          host: string | required=true pattern="^[a-z0-9.-]+$"
          port: integer | default=8080 minimum=1 maximum=65535
          replicas: Range | validation="self.min <= self.max"
          env: map[string]string
          config: map[string]string | description="The files of /etc/app"
          resources:
            requests: map[string]string | default={"cpu":"100m"}
            limits: map[string]string
          migration: '[]string | description="A command that must succeed before a new image serves"'
          database: boolean | default=false
          cache: boolean | default=false
        status:
          url: string
        types:
          Range:
            min: integer | default=2 minimum=1
            max: integer | default=5
        columns: [spec.image, {name: URL, path: status.url}]

      imports:
        - {motif: database, as: db, with: {superuser: false}, when: [{field: spec.database, equals: true}]}
        - {motif: cache, as: cache, when: [{field: spec.cache, equals: true}]}

      operatorBox:
        onReconcile:
          configMaps:
            - name: "{{ .metadata.name }}"
              data: "{{ .spec.config }}"
          jobs:
            - id: migrate
              name: "{{ .metadata.name }}-migrate"
              when: [{field: spec.migration, exists: true}]
              after: [db]
              rerun: onChange
              image: "{{ .spec.image }}"
              command: "{{ .spec.migration }}"
              uses: [db]
              backoffLimit: 3 # a Service can reach its pod some seconds after that pod is ready
          deployments:
            - name: "{{ .metadata.name }}"
              after: [migrate] # until that succeeds, the old version serves
              image: "{{ .spec.image }}"
              port: "{{ .spec.port }}"
              env: "{{ .spec.env }}"
              resources: "{{ .spec.resources }}"
              uses: [db, cache] # gets DATABASE_URL and REDIS_URL, for those that the WebApp has
              probes: {readiness: {type: tcp, profile: fast}}
              restartOn: ["{{ .metadata.name }}"]
              volumes:
                - {name: config, configMap: {name: "{{ .metadata.name }}"}}
                - {name: logs, emptyDir: {}}
              volumeMounts:
                - {name: config, mountPath: /etc/app}
                - &logs {name: logs, mountPath: /var/log/app}
              sidecars:
                - name: access-log
                  image: busybox:1.37
                  command: [tail, -F, /var/log/app/access.log]
                  resources: {profile: tiny}
                  volumeMounts: [*logs]
          services:
            - {name: "{{ .metadata.name }}", port: 80, targetPort: "{{ .spec.port }}"}
          ingresses:
            - {name: "{{ .metadata.name }}", host: "{{ .spec.host }}", serviceName: "{{ .metadata.name }}", servicePort: 80}
          hpa:
            - name: "{{ .metadata.name }}"
              minReplicas: "{{ .spec.replicas.min }}"
              maxReplicas: "{{ .spec.replicas.max }}"
              targetCPUUtilizationPercentage: 80
          pdb:
            - {name: "{{ .metadata.name }}", maxUnavailable: 1}
        status:
          ready: children
          fields:
            - {path: url, value: "http://{{ .spec.host }}"}
