# There is no PodDisruptionBudget on purpose: nothing about the manager may
# block the drain of its own node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: machinist-manager
  labels:
    app.kubernetes.io/name: machinist
    app.kubernetes.io/component: manager
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: machinist
      app.kubernetes.io/component: manager
  template:
    metadata:
      # Machinist's drains know the manager's pods by these labels, and skip them.
      labels:
        app.kubernetes.io/name: machinist
        app.kubernetes.io/component: manager
    spec:
      serviceAccountName: machinist-manager
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
          effect: NoSchedule
        - key: node-role.kubernetes.io/master
          operator: Exists
          effect: NoSchedule
        # The servers of k3s and RKE2 are commonly reserved with these two.
        - key: CriticalAddonsOnly
          operator: Exists
        - key: node-role.kubernetes.io/etcd
          operator: Exists
        # Only the manager lifts its cordons, so it must be able to start behind one.
        - key: node.kubernetes.io/unschedulable
          operator: Exists
          effect: NoSchedule
        # In a new cluster every node may have this, and only the manager takes it off.
        - key: machinist.dev/unconfigured
          operator: Exists
          effect: NoSchedule
      affinity:
        # Root on a manager's node has its token. Not required, as a managed cluster has no such nodes.
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
            - weight: 100
              preference:
                matchExpressions: [{key: node.kubernetes.io/microk8s-controlplane, operator: Exists}]
        # Preferred, not required, so that a cluster of one node runs both replicas.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: machinist
                    app.kubernetes.io/component: manager
                # During an upgrade, spread the new replicas and ignore the old.
                matchLabelKeys: [pod-template-hash]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      # Longer than the manager waits for its workers, so that it gets to release the lease.
      terminationGracePeriodSeconds: 45
      containers:
        - name: manager
          image: machinist:dev
          # A node that has just rebooted must not need a registry to carry on.
          imagePullPolicy: IfNotPresent
          args: [manager, --namespace=$(POD_NAMESPACE), "--metrics-bind-address=:8443"]
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: spec.nodeName
          ports:
            - name: health
              containerPort: 8081
            - name: metrics
              containerPort: 8443
            - name: webhook
              containerPort: 9443
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # Enough for 1,000 nodes; docs/design/performance.md has the figures for more.
          resources:
            requests: {cpu: 50m, memory: 96Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
