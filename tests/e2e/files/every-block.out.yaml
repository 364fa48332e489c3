---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    team: a
  name: demo-extra
---
apiVersion: v1
kind: Secret
metadata:
  name: a-secret
  namespace: demo
stringData:
  token: plain
type: example.com/token
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
  name: a-orkestra-tls
  namespace: demo
stringData:
  ca.crt: <generated>
  tls.crt: <generated>
  tls.key: <generated>
type: kubernetes.io/tls
---
apiVersion: v1
data:
  tag: '1.10'
kind: ConfigMap
metadata:
  annotations:
    note: hello
  name: a-config
  namespace: demo
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: a-networkpolicy
  namespace: demo
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          team: a
      podSelector:
        matchLabels:
          app: api
    - ipBlock:
        cidr: 10.0.0.0/8
        except:
        - 10.1.0.0/16
    ports:
    - port: 80
      protocol: TCP
    - endPort: 1010
      port: 1000
      protocol: UDP
  podSelector:
    matchLabels:
      app: web
  policyTypes:
  - Ingress
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dns
  namespace: demo
spec:
  egress:
  - ports:
    - port: 53
      protocol: UDP
    - port: 53
      protocol: TCP
  podSelector: {}
  policyTypes:
  - Egress
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
  namespace: demo
spec:
  podSelector: {}
  policyTypes:
  - Ingress
  - Egress
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: a-quota
  namespace: demo-extra
spec:
  hard:
    cpu: '2'
    limits.cpu: '2'
    limits.memory: 4Gi
    memory: 4Gi
    pods: '3'
    requests.cpu: '1'
    requests.memory: 2Gi
---
apiVersion: v1
kind: LimitRange
metadata:
  name: a-limits
  namespace: demo-extra
spec:
  limits:
  - default:
      cpu: '0.5'
    max:
      memory: 1Gi
    type: Container
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-reader
rules:
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: demo-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: demo-reader
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: readers
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: a-sa
  namespace: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: a-role
  namespace: demo
rules:
- apiGroups:
  - ''
  resourceNames:
  - one
  resources:
  - pods
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: a-rolebinding
  namespace: demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: a-role
subjects:
- kind: ServiceAccount
  name: a-sa
  namespace: demo
---
apiVersion: demo.test/v1
kind: Copy
metadata:
  labels:
    a: b
  name: copy
  namespace: demo
spec:
  size: 3
status:
  seeded: true
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: a-replicaset
  namespace: demo
spec:
  replicas: 0
  selector:
    matchLabels:
      konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
      konsort.dev/workload: a-replicaset.replicaset
  template:
    metadata:
      labels:
        konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
        konsort.dev/long-running: 'true'
        konsort.dev/workload: a-replicaset.replicaset
        orkestra-owner: a
    spec:
      containers:
      - image: app
        name: a-replicaset
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    owner: shop
  labels:
    app: web
  name: web
  namespace: demo
spec:
  minReadySeconds: 5
  replicas: 2
  selector:
    matchLabels:
      konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
      konsort.dev/workload: web.deployment
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: web
        konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
        konsort.dev/long-running: 'true'
        konsort.dev/workload: web.deployment
        orkestra-owner: a
    spec:
      containers:
      - args:
        - --port
        - '8080'
        command:
        - serve
        env:
        - name: PLAIN
          value: '1'
        - name: TOKEN
          valueFrom:
            secretKeyRef:
              key: token
              name: a-secret
              optional: true
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: A_token_Z
          valueFrom:
            secretKeyRef:
              key: token
              name: a-secret
        envFrom:
        - configMapRef:
            name: a-config
          prefix: CFG_
        image: app:1.10
        imagePullPolicy: Always
        livenessProbe:
          failureThreshold: 3
          httpGet:
            path: /health
            port: metrics
          initialDelaySeconds: 15
          periodSeconds: 7
          successThreshold: 1
          timeoutSeconds: 10
        name: web
        ports:
        - containerPort: 8080
          name: tcp-8080
          protocol: TCP
        - containerPort: 9090
          name: metrics
          protocol: TCP
        - containerPort: 53
          name: udp-53
          protocol: UDP
        readinessProbe:
          exec:
            command:
            - check
          failureThreshold: 2
          initialDelaySeconds: 5
          periodSeconds: 10
          successThreshold: 1
          timeoutSeconds: 5
        resources:
          limits:
            cpu: 500m
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          runAsUser: 7
        startupProbe:
          failureThreshold: 30
          httpGet:
            path: /
            port: 8080
          initialDelaySeconds: 0
          periodSeconds: 10
          successThreshold: 1
          timeoutSeconds: 10
        tty: true
        volumeMounts:
        - mountPath: /etc/app
          name: config
          readOnly: true
          subPath: tag
        workingDir: /srv
      - image: proxy
        name: sidecar
      imagePullSecrets:
      - name: registry
      nodeSelector:
        disk: ssd
      securityContext:
        fsGroup: 9
        runAsNonRoot: true
        runAsUser: 1000
      serviceAccountName: a-sa
      volumes:
      - configMap:
          name: a-config
        name: config
      - name: token
        secret:
          secretName: a-secret
      - emptyDir: {}
        name: scratch
      - name: data
        persistentVolumeClaim:
          claimName: claim
          readOnly: true
      - hostPath:
          path: /var/log
          type: Directory
        name: node
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: demo
spec:
  ports:
  - name: tcp-80
    port: 80
    protocol: TCP
    targetPort: 8080
  - name: metrics
    port: 9090
    protocol: TCP
    targetPort: metrics
  selector:
    konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
    konsort.dev/workload: web.deployment
  type: NodePort
---
apiVersion: v1
kind: Service
metadata:
  name: peers
  namespace: demo
spec:
  clusterIP: None
  ports:
  - port: 53
    protocol: UDP
    targetPort: 53
  selector:
    app: web
    konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
  type: ClusterIP
---
apiVersion: batch/v1
kind: Job
metadata:
  name: a-job
  namespace: demo
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
        konsort.dev/workload: a-job.job
        orkestra-owner: a
    spec:
      containers:
      - command:
        - migrate
        env:
        - name: MODE
          value: up
        image: tool
        name: a-job
      restartPolicy: Never
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: a-cronjob
  namespace: demo
spec:
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 4
  jobTemplate:
    spec:
      backoffLimit: 3
      template:
        metadata:
          labels:
            konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
            konsort.dev/workload: a-cronjob.cronjob
            orkestra-owner: a
        spec:
          containers:
          - args:
            - backup
            image: tool
            name: a-cronjob
          restartPolicy: OnFailure
  schedule: 0 3 * * *
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 2
  suspend: true
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: a
  namespace: demo
spec:
  podManagementPolicy: Parallel
  replicas: 1
  selector:
    matchLabels:
      konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
      konsort.dev/workload: a.statefulset
  serviceName: peers
  template:
    metadata:
      labels:
        konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
        konsort.dev/long-running: 'true'
        konsort.dev/workload: a.statefulset
        orkestra-owner: a
    spec:
      containers:
      - image: db
        name: a
        volumeMounts:
        - mountPath: /disk
          name: disk
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
    type: RollingUpdate
  volumeClaimTemplates:
  - metadata:
      name: disk
    spec:
      accessModes:
      - ReadWriteMany
      resources:
        requests:
          storage: 1Gi
      storageClassName: fast
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: demo-host
spec:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: 1Gi
  hostPath:
    path: /tmp/data
  persistentVolumeReclaimPolicy: Retain
  storageClassName: manual
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: demo-csi
spec:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: 2Gi
  csi:
    driver: disks.example.com
    volumeHandle: one
  persistentVolumeReclaimPolicy: Delete
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: claim
  namespace: demo
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  storageClassName: ''
  volumeMode: Block
  volumeName: demo-host
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    konsort.dev/hosts: shop.example.com
  name: a-tls
  namespace: demo
stringData:
  ca.crt: <generated>
  tls.crt: <generated>
  tls.key: <generated>
type: kubernetes.io/tls
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: a-ingress
  namespace: demo
spec:
  ingressClassName: nginx
  rules:
  - host: shop.example.com
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 80
        path: /shop
        pathType: Exact
  tls:
  - hosts:
    - shop.example.com
    secretName: a-tls
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: a-hpa
  namespace: demo
spec:
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
    scaleUp:
      policies:
      - periodSeconds: 60
        type: Pods
        value: 2
      selectPolicy: Max
  maxReplicas: 6
  metrics:
  - resource:
      name: cpu
      target:
        averageUtilization: 70
        type: Utilization
    type: Resource
  minReplicas: 2
  scaleTargetRef:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: elsewhere
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: a-pdb
  namespace: demo
spec:
  maxUnavailable: 25%
  selector:
    matchLabels:
      konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
      konsort.dev/long-running: 'true'
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    konsort.dev/instance: a-Thing-demo.test-demo-3b9b33b7b9521903
    konsort.dev/long-running: 'true'
    konsort.dev/workload: a-pod.pod
    orkestra-owner: a
  name: a-pod
  namespace: demo
spec:
  containers:
  - image: shell
    name: a-pod
  serviceAccountName: a-sa
# Thing demo/a
# status: {}
