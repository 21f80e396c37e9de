apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: machinist-system
resources:
  - manager.yaml
  - metrics_service.yaml
