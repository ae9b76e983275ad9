#!/bin/bash
# Builds a bare Debian 12 machine in the current folder, which must be empty: root.img, vmlinuz, initrd and an SSH key.
#
# The lab has no route out, so the machine's apt reads from a folder on its own disk. That folder has what drover and its
# guide install. Their libraries are installed already, since dpkg is slow under emulation.
set -euo pipefail
umask 022
export LC_ALL=C

readonly SYSTEM=(
  linux-image-amd64 initramfs-tools systemd-sysv udev dbus kmod procps iproute2 openssh-server e2fsprogs xz-utils apt-utils
  apparmor docker.io docker-compose
)
readonly LEFT_TO_INSTALL=(
  qemu-system-x86 qemu-utils ovmf swtpm nftables nats-server postgresql postgresql-15 nfs-kernel-server nfs-common jq
)
readonly ALSO_NEEDED=(curl zstd bzip2 unzip cpio mtools syslinux)

write_settings() {
  mkdir -p settings/etc/{initramfs-tools/conf.d,systemd/network,ssh/sshd_config.d,postgresql-common/createcluster.d}
  mkdir -p settings/root/.ssh
  ssh-keygen -q -t ed25519 -N '' -C lab -f key
  cp key.pub settings/root/.ssh/authorized_keys
  echo MODULES=list >settings/etc/initramfs-tools/conf.d/small
  echo 'create_main_cluster = false' >settings/etc/postgresql-common/createcluster.d/image.conf
  echo '/dev/vda / ext4 defaults 0 0' >settings/etc/fstab
  printf '%s\n' 'UsePAM no' 'KexAlgorithms curve25519-sha256' >settings/etc/ssh/sshd_config.d/lab.conf

  # Every machine boots this one disk, so its MAC address picks its own address. Its second NIC is left to the tests.
  for number in {1..20}; do
    printf '[Match]\nMACAddress=52:54:00:00:00:%02x\n[Network]\nAddress=10.0.0.%d/24\nLinkLocalAddressing=no\n' \
      "$number" "$number" >"settings/etc/systemd/network/$number.network"
  done
}

write_finish() {
  cat >settings/finish <<END
set -eu
printf 'virtio_pci\nvirtio_blk\next4\ncrc32c_generic\n' >>/etc/initramfs-tools/modules
update-initramfs -u
mkdir -p /var/lib/packages /var/log/journal
cd /var/lib/packages
apt-get -qq -o APT::Sandbox::User=root download ${LEFT_TO_INSTALL[*]}
apt-ftparchive packages . >Packages
DEBIAN_FRONTEND=noninteractive dpkg --purge ${LEFT_TO_INSTALL[*]}
systemctl enable systemd-networkd
systemctl disable docker.service docker.socket containerd.service
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer fstrim.timer dpkg-db-backup.timer
rm /finish /etc/hostname /etc/postgresql-common/createcluster.d/image.conf
END
}

# shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
bootstrap() {
  mmdebstrap --variant=apt --include="${SYSTEM[*]} ${LEFT_TO_INSTALL[*]} ${ALSO_NEEDED[*]}" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --essential-hook='sync-in settings /' --customize-hook='chroot "$1" sh /finish' \
    bookworm root http://deb.debian.org/debian
  echo 'deb [trusted=yes] file:/var/lib/packages ./' >root/etc/apt/sources.list
  : >root/etc/resolv.conf
}

write_settings
write_finish
bootstrap
cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd
mke2fs -q -t ext4 -d root root.img 16G
rm -rf root settings
