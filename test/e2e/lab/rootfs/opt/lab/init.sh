# PID 1 of a node, until it hands over to systemd.
set -eu

# The cgroup namespace is rooted at the node's own cgroups, so writing there is safe.
for mount in $(awk '$3 == "cgroup" { print $2 }' /proc/mounts); do
  mount -o remount,bind,rw "$mount"
done

# The kubelet insists on these values. Show it stand-ins, and leave the shared kernel alone.
mkdir -p /run/sysctl-stand-ins
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=/run/sysctl-stand-ins/$(basename "${setting%=*}")
  echo "${setting#*=}" > "$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

ln -sf /dev/null /dev/kmsg
mount --make-rshared /
exec /lib/systemd/systemd
