apiVersion: v1
kind: Service
metadata:
  name: machinist-webhook
spec:
  selector:
    app.kubernetes.io/name: machinist
    app.kubernetes.io/component: manager
  ports:
    - name: https
      port: 443
      targetPort: webhook
