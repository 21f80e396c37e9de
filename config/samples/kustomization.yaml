apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# controllerconfig.yaml is left out: its proxy is a placeholder. So is defaults.yaml,
# which would replace your settings.
resources:
  - motd.yaml
  - journal-size.yaml
  - transparent-hugepages.yaml
  - hugepages.yaml
  - database-pool.yaml
