#!/usr/bin/env bash
# Runs `go test` with a fixed seed, on the given packages but the excepted folders.
#
#   go-test.sh SEED 'PACKAGES' 'EXCEPT' FLAG...
#
# Ginkgo takes its seed only from a flag, which a package without Ginkgo would
# refuse. So there are two runs.
set -euo pipefail

seed=$1 packages=$2 except=$3
shift 3

module=$(go list -m) suites=() plain=()
# shellcheck disable=SC2086 # The packages are words.
listing=$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.TestImports}} {{.XTestImports}}{{end}}' $packages)
while read -r package imports; do
  if [[ " $except " == *" .${package#"$module"} "* ]]; then
    continue
  elif [[ $imports == *onsi/ginkgo* ]]; then
    suites+=("$package")
  else
    plain+=("$package")
  fi
done <<<"$listing"

export RAPID_SEED=$seed
status=0
if [ ${#plain[@]} -gt 0 ]; then go test "$@" "${plain[@]}" || status=$?; fi
if [ ${#suites[@]} -gt 0 ]; then go test "$@" "${suites[@]}" -ginkgo.seed="$seed" || status=$?; fi
exit $status
