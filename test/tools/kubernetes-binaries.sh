#!/usr/bin/env bash
# Prints a folder of Kubernetes binaries, and fetches them into bin/ if need be.
# The Makefile runs it from the top of the repository:
#
#   kubernetes-binaries.sh envtest|cluster MAJOR.MINOR SETUP_ENVTEST
#
# "envtest" is etcd, kube-apiserver and kubectl. "cluster" adds what real nodes
# need, which setup-envtest does not offer. SETUP_ENVTEST is a make target, so
# that it is built only when it is needed.
set -euo pipefail

kind=$1 version=$2 setup_envtest=$3
from_envtest=$PWD/bin/k8s/envtest-$version
from_conda=$PWD/bin/k8s/conda-$version

programs=(etcd kube-apiserver kubectl)
if [ "$kind" = cluster ]; then
  programs+=(kube-controller-manager kube-scheduler kubeadm kubelet)
fi

say() { echo "$*" >&2; }

# use DIR ends the script with DIR as its answer, if DIR has all the programs.
use() {
  for program in "${programs[@]}"; do
    [ -x "$1/$program" ] || return 0
  done
  (cd "$1" && pwd)
  exit 0
}

fetch_with_setup_envtest() {
  make --no-print-directory "$setup_envtest" >&2 || return
  # Only the look at the index has a time limit: a slow download is no failure.
  local limit=env dir
  if command -v timeout >/dev/null; then limit="timeout 15"; fi
  $limit "$setup_envtest" list "$version" --bin-dir "$PWD/bin" >/dev/null 2>&1 || return
  dir=$("$setup_envtest" use "$version" --bin-dir "$PWD/bin" --print path) || return
  # It makes the folder read-only, which would defeat `rm -rf bin`.
  chmod u+w "$dir"
  ln -sfn "$(basename "$dir")" "$from_envtest"
}

fetch_with_micromamba() {
  say "Fetching Kubernetes $version and etcd from conda-forge."
  micromamba create --yes --quiet --prefix "$from_conda" --override-channels --channel conda-forge \
    "kubernetes-server=$version" "kubernetes-client=$version" etcd >&2 && touch "$from_conda/complete"
}

use_fetched() {
  use "$from_envtest"
  if [ -e "$from_conda/complete" ]; then use "$from_conda/bin"; fi
}

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
  use "$KUBEBUILDER_ASSETS"
  say "KUBEBUILDER_ASSETS ($KUBEBUILDER_ASSETS) lacks some of: ${programs[*]}."
  # A folder that is meant for envtest is no mistake when a cluster is wanted.
  [ "$kind" = cluster ] || exit 1
fi
use_fetched
if [ "$kind" = envtest ]; then
  fetch_with_setup_envtest || say "setup-envtest could not download Kubernetes $version."
  use_fetched
fi
if command -v micromamba >/dev/null; then
  fetch_with_micromamba || say "micromamba could not fetch Kubernetes $version."
  use_fetched
fi

say "These programs are needed, from Kubernetes $version or later: ${programs[*]}."
say "Install micromamba, which fetches them from conda-forge, or put them in one folder and set KUBEBUILDER_ASSETS to it."
exit 1
