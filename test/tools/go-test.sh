#!/usr/bin/env bash
# Runs `go test` with a fixed seed, on the given packages but the soak.
#
#   go-test.sh SEED 'PACKAGES' FLAG...
#
# Ginkgo takes its seed only from a flag, which a package without Ginkgo would
# refuse. So there are two runs.
set -euo pipefail

seed=$1 packages=$2
shift 2

suites=() plain=()
# shellcheck disable=SC2086 # The packages are words.
listing=$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.TestImports}} {{.XTestImports}}{{end}}' $packages)
while read -r package imports; do
  case "$package $imports" in
    */test/soak\ *) ;;
    *onsi/ginkgo*) suites+=("$package") ;;
    *) plain+=("$package") ;;
  esac
done <<<"$listing"

export RAPID_SEED=$seed
status=0
if [ ${#plain[@]} -gt 0 ]; then go test "$@" "${plain[@]}" || status=$?; fi
if [ ${#suites[@]} -gt 0 ]; then go test "$@" "${suites[@]}" -ginkgo.seed="$seed" || status=$?; fi
exit $status
