# Packs a root file system into a disk image that a PC's BIOS boots through GRUB.
# It writes plain files only: no loop device, no mount and no grub-install.
#
#   make-disk.sh ROOT IMAGE
set -euo pipefail

root=$1 image=$2
uuid=$(cat /proc/sys/kernel/random/uuid)
grub=/boot/grub/i386-pc

# A container node has it masked.
rm "$root/etc/systemd/system/systemd-modules-load.service"
ln -s /lib/systemd/system/systemd-networkd.service "$root/etc/systemd/system/multi-user.target.wants/"
# The journal is not committed on a timer, so that a power cut loses more.
echo "UUID=$uuid / ext4 commit=3600 0 0" > "$root/etc/fstab"

# This menu serves for the first boot, and gives the command line that update-grub will.
. "$root/etc/default/grub"
kernel=$(ls "$root/lib/modules")
mkdir -p "$root/boot/grub"
cat > "$root/boot/grub/grub.cfg" <<MENU
linux /boot/vmlinuz-$kernel root=UUID=$uuid ro $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT
initrd /boot/initrd.img-$kernel
boot
MENU
cp --archive "$root/usr/lib/grub/i386-pc" "$root$grub"
chroot "$root" grub-mkimage --format=i386-pc --prefix='(hd0,msdos1)/boot/grub' --output="$grub/core.img" biosdisk part_msdos ext2

truncate --size=4G "$image"
mke2fs -q -t ext4 -U "$uuid" -E offset=1048576 -d "$root" "$image" 4095M

write_at() { dd of="$image" oflag=seek_bytes seek="$1" conv=notrunc status=none; }
head --bytes=440 "$root$grub/boot.img" | write_at 0
# One bootable Linux partition of 4095 MiB at sector 2048, and the boot signature.
printf '\x80\xfe\xff\xff\x83\xfe\xff\xff\x00\x08\x00\x00\x00\xf8\x7f\x00' | write_at 446
printf '\x55\xaa' | write_at 510
write_at 512 < "$root$grub/core.img"
