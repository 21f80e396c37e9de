# Runs a command as root on a VM. It must run in the lab's network.
#
#   exec-on-vm.sh FOLDER ADDRESS COMMAND...
set -euo pipefail

cd "$1"
address=$2
shift 2

terminal=-T
if [ -t 0 ] && [ -t 1 ]; then terminal=-t; fi

# The default key exchange takes seconds under emulation. The keep-alives end a
# command whose VM has gone down.
exec ssh -F /dev/null -i key "$terminal" -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes -o LogLevel=ERROR \
  -o UserKnownHostsFile=known_hosts -o StrictHostKeyChecking=accept-new -o KexAlgorithms=curve25519-sha256 \
  -o ConnectTimeout=60 -o ServerAliveInterval=20 "root@$address" "${*@Q}"
