operatorBox:
  reconciler: {resync: 200ms}
  onReconcile:
    namespaces: [{name: $NAME-extra, labels: {team: a}}]
    secrets:
      - {data: {token: plain}, type: example.com/token}
      - {tls: {commonName: shop, dnsNames: [shop.example.com], validFor: 30d, organization: Shop}}
    configMaps: [{data: {tag: 1.10}, annotations: {note: hello}}]
    networkPolicies:
      - podSelector: {app: web}
        ingress:
          - from: [{podSelector: {app: api}, namespaceSelector: {team: a}}, {ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]
            ports: [{port: 80}, {protocol: udp, port: 1000, endPort: 1010}]
      - {name: dns, profile: allow-dns-egress}
      - {name: closed, profile: deny-all}
    resourceQuotas: [{namespace: $NAME-extra, profile: small, hard: {pods: 3}}]
    limitRanges: [{namespace: $NAME-extra, limits: [{type: Container, default: {cpu: 0.5}, max: {memory: 1Gi}}]}]
    clusterRoles: [{name: $NAME-reader, rules: [{apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}]}]
    clusterRoleBindings: [{name: $NAME-reader, roleRef: {name: $NAME-reader}, subjects: [{kind: Group, name: readers}]}]
    serviceAccounts: [{}]
    roles: [{rules: [{resources: [pods], verbs: [get], resourceNames: [one]}]}]
    roleBindings: [{roleRef: {name: a-role}, subjects: [{name: a-sa}]}]
    custom:
      - {apiVersion: $NAME.test/v1, kind: Copy, metadata: {name: copy, labels: {a: b}}, spec: {size: "{{ add 1 2 }}"}, status: {seeded: true}}
    replicaSets: [{image: app, replicas: 0}]
    deployments:
      - name: web
        image: app
        tag: 1.10
        imagePullPolicy: always
        replicas: 2
        command: [serve]
        args: [--port, 8080]
        workingDirectory: /srv
        port: 8080
        ports: [{name: metrics, port: 9090}, {containerPort: 53, protocol: UDP}]
        labels: {app: web}
        annotations: {owner: shop}
        env:
          - {name: PLAIN, value: 1}
          - {name: TOKEN, valueFrom: {secretKeyRef: {name: a-secret, key: token, optional: true}}}
          - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        envFrom:
          configMapRef: [{name: a-config, prefix: CFG_}]
          secretRef: [{name: a-secret, keys: [token], prefix: A_, suffix: _Z}]
        resources: {profile: Small}
        probes:
          startup: {type: http, profile: slow-start}
          liveness: {path: /health, port: metrics, periodSeconds: 7}
          readiness: {command: [check], profile: fast}
        volumes:
          - {name: config, configMap: {name: a-config}}
          - {name: token, secret: {name: a-secret}}
          - {name: scratch, emptyDir: }
          - {name: data, persistentVolumeClaim: {claimName: claim, readOnly: true}}
          - {name: node, hostPath: {path: /var/log, type: Directory}}
        volumeMounts: [{name: config, mountPath: /etc/app, subPath: tag, readOnly: true}]
        serviceAccountName: a-sa
        nodeSelector: {disk: ssd}
        imagePullSecrets: [registry]
        securityContext: {profile: hardened, runAsUser: 7}
        podSecurity: {profile: restricted, fsGroup: 9}
        rollingUpdate: {profile: safe}
        patch: {spec: {minReadySeconds: 5, template: {spec: {containers: [{name: web, tty: true}, {name: sidecar, image: proxy}]}}}}
    services:
      - {name: web, type: NodePort, port: 80, targetPort: 8080, ports: [{name: metrics, port: 9090, targetPort: metrics}]}
      - {name: peers, headless: true, port: 53, protocol: UDP, selector: {app: web}}
    jobs: [{image: tool, command: [migrate], env: {MODE: up}, backoffLimit: 0, restartPolicy: Never}]
    cronJobs:
      - {schedule: "0 3 * * *", image: tool, args: [backup], suspend: true, concurrencyPolicy: forbid, startingDeadlineSeconds: 60, successfulJobsHistoryLimit: 2, failedJobsHistoryLimit: 4}
    statefulSets:
      - {image: db, serviceName: peers, rollingUpdate: {profile: fast}, volumeClaimTemplates: [{name: disk, storageSize: 1Gi, storageClass: fast, accessModes: [ReadWriteMany], mountPath: /disk}]}
    persistentVolumes:
      - {name: $NAME-host, capacity: 1Gi, hostPath: /tmp/data, storageClassName: manual}
      - {name: $NAME-csi, capacity: 2Gi, csiDriver: disks.example.com, csiVolumeHandle: one, reclaimPolicy: Delete}
    persistentVolumeClaims: [{name: claim, storage: 1Gi, storageClassName: "", volumeMode: Block, volumeName: $NAME-host}]
    ingresses: [{host: shop.example.com, path: /shop, pathType: Exact, serviceName: web, servicePort: 80, className: nginx, tls: {create: true, validFor: 10d}}]
    hpa: [{scaleTargetRef: {kind: ReplicaSet, name: elsewhere}, minReplicas: 2, maxReplicas: 6, behavior: {profile: web, scaleUp: {selectPolicy: Max, policies: [{type: Pods, value: 2, periodSeconds: 60}]}}}]
    pdb: [{behavior: {profile: relaxed}}]
    pods: [{image: shell, serviceAccountName: a-sa}]
