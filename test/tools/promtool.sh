#!/usr/bin/env bash
# Prints the path of promtool, and fetches it into bin/ if need be. The Makefile
# runs it from the top of the repository.
#
# The package is unpacked and not installed, which would start a Prometheus
# server and a node exporter.
set -euo pipefail

fetched=$PWD/bin/promtool
if command -v promtool || command -v "$fetched"; then exit 0; fi

if command -v apt-get >/dev/null; then
  mkdir -p bin
  dir=$(mktemp -d "$PWD/bin/install.XXXXXX")
  trap 'rm -rf "$dir"' EXIT
  cd "$dir"
  # Some releases have it in a package of its own.
  for package in prometheus promtool; do
    if apt-get download --quiet "$package" >&2 && dpkg-deb --extract "$package"_*.deb . && [ -x usr/bin/promtool ]; then
      mv usr/bin/promtool "$fetched"
      echo "$fetched"
      exit 0
    fi
  done
fi

echo "promtool is needed, which comes with Prometheus. Put it on the PATH or, on Debian, run 'apt-get update' and try again." >&2
exit 1
