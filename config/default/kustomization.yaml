# All of Machinist. To choose the image or the namespace, put these in an overlay:
#
#   namespace: machinist-system
#   images:
#     - name: machinist
#       newName: example.com/machinist
#       newTag: v1.0.0
#
# The manifests spell out the defaults within atomic fields, such as a rule's scope. Left out,
# they would make a server-side apply conflict with an earlier client-side one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - quota.yaml
  - ../crd
  - ../rbac
  - ../manager
  - ../webhook
  - ../daemon
labels:
  - pairs:
      app.kubernetes.io/name: machinist
