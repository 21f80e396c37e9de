# Runs in a node's root file system, once, before its first boot.
set -eu

: > /etc/machine-id
: > /etc/resolv.conf

# These would act on the shared kernel or disk, or need a network.
for unit in systemd-binfmt.service systemd-modules-load.service systemd-pstore.service console-getty.service \
  e2scrub_all.timer fstrim.timer apt-daily.timer apt-daily-upgrade.timer; do
  ln -sf /dev/null "/etc/systemd/system/$unit"
done
ln -s ../kubelet.service /etc/systemd/system/multi-user.target.wants/
