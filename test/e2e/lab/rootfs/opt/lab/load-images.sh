# Moves the archives in /opt/images into containerd, in place of a registry.
set -eu

for archive in $(find /opt/images -name '*.tar'); do
  ctr --namespace k8s.io images import "$archive"
  rm "$archive"
done
