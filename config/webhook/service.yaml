apiVersion: v1
kind: Service
metadata:
  name: machinist-webhook
  # Without this, an overlay's namespace does not reach the webhook's reference to the Service.
  namespace: machinist-system
spec:
  selector:
    app.kubernetes.io/name: machinist
    app.kubernetes.io/component: manager
  ports:
    - name: https
      port: 443
      targetPort: webhook
