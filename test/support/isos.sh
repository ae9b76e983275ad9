#!/bin/bash
# Makes out.iso in the current folder, which must be empty. It is a hybrid, as distributions publish theirs.
#
#   tiny-installer TINY_QCOW2
#   debian-installer
set -euo pipefail
export LC_ALL=C

readonly ISOLINUX=/usr/lib/ISOLINUX
# Where guest/build.sh puts the partition with the full kernel, and the root.
readonly FULL_START=32M ROOT_START=$((64 << 20))

# From the folder cd, which has isolinux.cfg and the FAT image efi.img.
make_iso() {
  cp $ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 cd/
  xorriso -as mkisofs -quiet -r -V "$1" -o out.iso -isohybrid-mbr $ISOLINUX/isohdpfx.bin \
    -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table \
    -eltorito-alt-boot -e efi.img -no-emul-boot -isohybrid-gpt-basdat cd
}

# From the folder EFI.
make_efi_image() {
  truncate -s 8M cd/efi.img
  mformat -i cd/efi.img -T 16384 ::
  mcopy -s -i cd/efi.img EFI ::
}

# The disk is blank, so only the runs of MiBs that hold data are kept. Each is a file, named for its first MiB.
split_disk() {
  local mib start=-1 previous=-2
  mkdir cd/disk
  head -c 1M /dev/zero >zeros
  for ((mib = 0; mib < $(stat -c %s disk.raw) >> 20; mib++)); do
    cmp -s -n 1M -i "${mib}M:0" disk.raw zeros && continue
    ((mib == previous + 1)) || start=$mib
    previous=$mib
    dd status=none if=disk.raw bs=1M skip=$mib count=1 >>"cd/disk/$start"
  done
}

# A second archive after tiny's own initramfs adds the drivers of a CD, and takes the place of its init.
add_installer() {
  mkdir -p installer/modules
  debugfs -R 'rdump /lib/modules .' "disk.raw?offset=$ROOT_START" 2>/dev/null
  local order=90 module
  for module in cdrom sr_mod isofs; do
    cp "$(find modules -name "$module.ko" -not -path '*-cloud-*')" "installer/modules/$((order++))-$module.ko"
  done
  install /dev/stdin installer/init <<'INIT'
#!/bin/busybox sh
set -e
/bin/busybox mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done
until [ -b /dev/sr0 ]; do sleep 0.1; done
mount -r -t iso9660 /dev/sr0 /root
echo "installer: the disks are" /dev/vd?
for part in /root/disk/*; do dd if="$part" of=/dev/vda bs=1M seek="${part##*/}" oflag=direct status=none; done
sync
echo 'installer: done'
reboot -f
INIT
  (cd installer && find . | cpio --quiet -o -H newc -R 0:0) | gzip -1 >>cd/initrd
}

tiny-installer() {
  qemu-img convert -f qcow2 -O raw "$1" disk.raw
  mcopy -i "disk.raw@@$FULL_START" ::vmlinuz ::initrd cd/
  mcopy -i "disk.raw@@$FULL_START" ::syslinux.cfg cd/isolinux.cfg
  mcopy -s -i "disk.raw@@$FULL_START" ::EFI .
  add_installer
  split_disk
  # On a CD, Debian's GRUB looks for the first of these files, and takes its menu from beside it.
  install -D /dev/null cd/.disk/info
  install -D EFI/debian/grub.cfg cd/boot/grub/grub.cfg
  make_efi_image
  make_iso TINY
}

# The package is laid out for booting from a network. Its menus name their files from the top, so they work on a CD too.
debian-installer() {
  local files=debian-installer/amd64
  apt-get -qq download debian-installer-12-netboot-amd64
  dpkg-deb --fsys-tarfile ./*.deb | tar -x -C cd --strip-components=8 ./usr/lib/debian-installer/images/12/amd64/text
  cp cd/$files/boot-screens/syslinux.cfg cd/isolinux.cfg
  rm cd/ldlinux.c32
  # GRUB would read this in place of its menu, and it points to where a boot server has that.
  rm cd/$files/grub/x86_64-efi/grub.cfg
  mkdir -p EFI/BOOT
  cp cd/$files/bootnetx64.efi EFI/BOOT/BOOTX64.EFI
  cp cd/$files/grubx64.efi EFI/BOOT/
  make_efi_image
  make_iso DEBIAN
}

mkdir cd
"$@"
