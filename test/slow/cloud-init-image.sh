#!/bin/bash
# Builds debian.qcow2 in the current folder, which must be empty. Like Debian's own cloud image it has systemd, netplan,
# cloud-init and sshd, and no guest agent. NoCloud is its only data source, so it never looks for a metadata server.
#
# The disk has a FAT partition, from which SYSLINUX boots under BIOS and systemd-boot under UEFI, then the ext4 root.
set -euo pipefail
umask 022
export LC_ALL=C

readonly PACKAGES=(
  linux-image-cloud-amd64 initramfs-tools systemd-sysv udev dbus netplan.io iproute2 e2fsprogs fdisk
  cloud-init cloud-guest-utils openssh-server sudo systemd-boot-efi
)
readonly KERNEL_OPTIONS='root=LABEL=root rw console=ttyS0 quiet'
readonly SECTORS_PER_MIB=2048
readonly BOOT_START_MIB=1 BOOT_MIB=63 ROOT_START_MIB=64 ROOT_MIB=960

write_settings() {
  mkdir -p settings/etc/{cloud/cloud.cfg.d,initramfs-tools/conf.d}
  cat >settings/etc/cloud/cloud.cfg.d/99-test.cfg <<'YAML'
datasource_list: [NoCloud]
# An emulated guest takes long to make an RSA key, and the image has no locales.
ssh_genkeytypes: [ed25519]
locale: false
YAML
  echo MODULES=list >settings/etc/initramfs-tools/conf.d/small
  echo 'LABEL=root / ext4 defaults 0 0' >settings/etc/fstab
}

# shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
bootstrap() {
  mmdebstrap --variant=apt --include="${PACKAGES[*]}" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --essential-hook='sync-in settings /' \
    --customize-hook='printf "virtio_pci\nvirtio_blk\n" >>"$1/etc/initramfs-tools/modules"' \
    --customize-hook='chroot "$1" update-initramfs -u' \
    --customize-hook='chroot "$1" systemctl enable systemd-networkd' \
    --customize-hook='rm -f "$1"/etc/ssh/ssh_host_* "$1/etc/resolv.conf"; echo unnamed >"$1/etc/hostname"' \
    bookworm root.tar http://deb.debian.org/debian
}

make_root_partition() {
  mkdir root
  fakeroot sh -ec "tar -xpf root.tar --numeric-owner -C root; mke2fs -q -t ext4 -L root -d root root.img ${ROOT_MIB}M"
}

make_boot_partition() {
  mkdir -p boot/{EFI/BOOT,loader/entries}
  cp root/boot/vmlinuz-* boot/vmlinuz
  cp root/boot/initrd.img-* boot/initrd
  cp root/usr/lib/systemd/boot/efi/systemd-bootx64.efi boot/EFI/BOOT/BOOTX64.EFI
  printf 'linux /vmlinuz\ninitrd /initrd\noptions %s\n' "$KERNEL_OPTIONS" >boot/loader/entries/debian.conf
  printf 'DEFAULT debian\nLABEL debian\nLINUX vmlinuz\nINITRD initrd\nAPPEND %s\n' "$KERNEL_OPTIONS" >boot/syslinux.cfg

  truncate -s "${BOOT_MIB}M" boot.img
  mformat -i boot.img -T $((BOOT_MIB * SECTORS_PER_MIB)) -h 64 -s 32 -c 64 -H $((BOOT_START_MIB * SECTORS_PER_MIB)) ::
  syslinux --install boot.img
  mcopy -s -i boot.img boot/* ::
}

make_disk() {
  truncate -s $((ROOT_START_MIB + ROOT_MIB))M disk.img
  printf '%s\n' "${BOOT_START_MIB}MiB,${BOOT_MIB}MiB,ef,*" "${ROOT_START_MIB}MiB,${ROOT_MIB}MiB,83" | sfdisk -q disk.img
  dd status=none conv=notrunc of=disk.img if=/usr/lib/syslinux/mbr/mbr.bin
  dd status=none conv=notrunc,sparse of=disk.img if=boot.img bs=1M seek=$BOOT_START_MIB
  dd status=none conv=notrunc,sparse of=disk.img if=root.img bs=1M seek=$ROOT_START_MIB
  qemu-img convert -f raw -O qcow2 disk.img debian.qcow2
}

write_settings
bootstrap
make_root_partition
make_boot_partition
make_disk
