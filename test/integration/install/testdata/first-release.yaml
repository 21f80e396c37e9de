# The objects of the first release that the API server adds defaults to. Never edit them.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: manager
    app.kubernetes.io/name: machinist
  name: machinist-manager
  namespace: machinist-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: manager
      app.kubernetes.io/name: machinist
  template:
    metadata:
      labels:
        app.kubernetes.io/component: manager
        app.kubernetes.io/name: machinist
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: manager
                  app.kubernetes.io/name: machinist
              matchLabelKeys:
              - pod-template-hash
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - args:
        - manager
        - --metrics-bind-address=:8443
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        image: machinist:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 5
        name: manager
        ports:
        - containerPort: 8081
          name: health
        - containerPort: 8443
          name: metrics
        - containerPort: 9443
          name: webhook
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 120
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 1
        terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: machinist-manager
      terminationGracePeriodSeconds: 45
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/unschedulable
        operator: Exists
      - effect: NoSchedule
        key: machinist.dev/unconfigured
        operator: Exists
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: machinist
  name: machinist-daemon
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:machinist-system:machinist-daemon'
    name: by-a-daemon
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - nodes
  validations:
  - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      == [object.metadata.name]
    message: a daemon may change only the Node that its token is bound to
    reason: Forbidden
  - expression: object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels
      && object.metadata.?finalizers == oldObject.metadata.?finalizers && object.metadata.?ownerReferences
      == oldObject.metadata.?ownerReferences && object.metadata.?generateName == oldObject.metadata.?generateName
    message: a daemon may change nothing of its Node but annotations
    reason: Forbidden
  - expression: variables.after.all(key, key in variables.own || (key in variables.before
      && variables.before[key] == variables.after[key])) && variables.before.all(key,
      key in variables.own || key in variables.after)
    message: a daemon may change only its own annotations
    reason: Forbidden
  variables:
  - expression: '[''state'', ''reason'', ''currentConfig'', ''desiredDrain'', ''post-config-action''].map(name,
      ''machineconfiguration.openshift.io/'' + name) + [''phase'', ''outcome'', ''attempt'',
      ''rollback'', ''unconfirmed'', ''reapplied'', ''abandoned'', ''drift'', ''repairs'',
      ''drained-repairs'', ''trial'', ''rebooting'', ''rebooted'', ''reboot-required''].map(name,
      ''machinist.dev/'' + name)'
    name: own
  - expression: oldObject.metadata.?annotations.orValue({})
    name: before
  - expression: object.metadata.?annotations.orValue({})
    name: after
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: machinist
  name: machinist-daemon-maintenance
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:machinist-system:machinist-daemon'
    name: by-a-daemon
  matchConstraints:
    resourceRules:
    - apiGroups:
      - machinist.dev
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - nodemaintenances
  validations:
  - expression: 'request.userInfo.?extra[?''authentication.kubernetes.io/node-name''].orValue([])
      == [request.operation == ''DELETE'' ? oldObject.spec.nodeName : object.spec.nodeName]'
    message: a daemon may ask for maintenance only of the node that its token is bound
      to
    reason: Forbidden
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/component: daemon
    app.kubernetes.io/name: machinist
  name: machinist-daemon
  namespace: machinist-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: daemon
      app.kubernetes.io/name: machinist
  template:
    metadata:
      labels:
        app.kubernetes.io/component: daemon
        app.kubernetes.io/name: machinist
    spec:
      containers:
      - args:
        - daemon
        - --node-name=$(NODE_NAME)
        - --root=/host
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        image: machinist:dev
        imagePullPolicy: IfNotPresent
        name: daemon
        resources:
          requests:
            cpu: 10m
            memory: 48Mi
        securityContext:
          privileged: true
          readOnlyRootFilesystem: true
          runAsGroup: 0
          runAsUser: 0
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /host
          mountPropagation: HostToContainer
          name: host
      hostNetwork: true
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      serviceAccountName: machinist-daemon
      tolerations:
      - operator: Exists
      volumes:
      - hostPath:
          path: /
          type: Directory
        name: host
  updateStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 10%
    type: RollingUpdate
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/name: machinist
  name: machinist
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: machinist-webhook
      namespace: machinist-system
      path: /validate
  failurePolicy: Ignore
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:machinist-system:machinist-manager'
    name: not-by-the-manager
  - expression: request.operation != 'DELETE' || oldObject.metadata.name.startsWith('rendered-')
    name: not-the-deletion-of-an-input
  - expression: request.resource.resource != 'machineconfigpools' || request.operation
      != 'UPDATE' || oldObject.spec.exists(k, k != 'paused' && !(k in object.spec))
      || object.spec.exists(k, k != 'paused' && !(k in oldObject.spec && oldObject.spec[k]
      == object.spec[k]))
    name: not-a-pause
  name: validate.machinist.dev
  rules:
  - apiGroups:
    - machineconfiguration.openshift.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - machineconfigs
  - apiGroups:
    - machineconfiguration.openshift.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - machineconfigpools
    - controllerconfigs
    - kubeletconfigs
    - containerruntimeconfigs
  - apiGroups:
    - operator.openshift.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - machineconfigurations
  - apiGroups:
    - machinist.dev
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - rolloutpolicies
  sideEffects: None
  timeoutSeconds: 5
