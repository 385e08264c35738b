# The demo service with its config in a ConfigMap. Build the image from the Dockerfile, push it
# where the cluster can pull it, and put its name below. An edit of the ConfigMap applies without
# a restart, once the kubelet has synced the volume.
apiVersion: v1
kind: ConfigMap
metadata:
  name: spinpark
data:
  spinpark.toml: |
    mode = "balanced" # "off" is the kill switch

    [limits]
    max_spin = "50us"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spinpark-demo
spec:
  replicas: 2
  selector:
    matchLabels:
      app: spinpark-demo
  template:
    metadata:
      labels:
        app: spinpark-demo
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: demo
          image: spinpark:local
          ports:
            - name: metrics
              containerPort: 9464
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
          resources:
            requests:
              cpu: "2"
              memory: 64Mi
            limits:
              cpu: "2"
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # No subPath: a file mounted that way never sees an update.
            - name: config
              mountPath: /etc/spinpark
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: spinpark
