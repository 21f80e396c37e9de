# Runs a command as root on a node.
#
#   exec-on-node.sh CGROUP_RECORD NAME COMMAND...
set -euo pipefail

cgroup=$(head -n 1 "$1")/$2 name=$2
shift 2

# Enter nothing but a process of this node that is PID 1 one namespace down:
# a command that is meant for a node must never run on the machine.
for pid in $(find "$cgroup" -name cgroup.procs -exec cat {} + 2>/dev/null); do
  if grep -qsP "^NSpid:\t$pid\t1\$" "/proc/$pid/status" && grep -qsx systemd "/proc/$pid/comm"; then
    exec nsenter --target "$pid" --all env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root "$@"
  fi
done
echo "$name is not running" >&2
exit 255
