#!/bin/bash
# Builds drover's own guests in the current folder, which must be empty, from Debian's packages and the files beside this
# script. It needs no privilege and mounts nothing. Its arguments say which to build:
#
#   tiny     tiny.qcow2, the image that a new cluster has.
#   reader   reader.kernel and reader.initrd, which read a file from a backup's disks.
#
# tiny has two of Debian's kernels. The cloud one boots quickly, but drives no SATA, CD, e1000e or USB. The full one takes
# seconds longer under emulation, so it runs only on machines that need it. Each has a FAT partition, with SYSLINUX and an
# initramfs: the first, and the third, which UEFI boots too. The second is the ext4 root, and lies last so that it can grow.
# SYSLINUX can be installed into a FAT image as a file, but into ext4 only when that is mounted.
set -euo pipefail
umask 022
export LC_ALL=C

recipe=$(dirname "$(readlink -f "$0")")

readonly PACKAGES=(busybox-static bash-static qemu-guest-agent lvm2 ntfs-3g shim-signed grub-efi-amd64-signed)
readonly CLOUD_INITRAMFS_MODULES=(virtio_pci virtio_blk)
# Loading sd_mod returns once it has read every disk, so it comes after the controllers.
readonly FULL_INITRAMFS_MODULES=(crc32c_generic ext4 virtio_pci virtio_blk virtio_scsi ahci sd_mod)
readonly ROOT_MODULES=(virtio_net virtio_console virtio_balloon virtio_rng virtio_input virtio_mem button evdev
  pvpanic_mmio wdat_wdt efivarfs vfat nls_cp437 nls_ascii isofs)
readonly FULL_ROOT_MODULES=(e1000e sr_mod udf nls_utf8 xhci_pci usbhid hid_generic)
readonly READER_MODULES=(virtio_pci virtio_blk virtio_console xfs btrfs xxhash_generic vfat nls_cp437 nls_ascii fuse
  dm_mod dm_snapshot dm_thin_pool)

# Under emulation, the timer check can fail on a busy host, and the self-tests of the ciphers are slow. A machine whose
# memory can grow would lose 64 MiB to bounce buffers, which none of its devices needs.
readonly KERNEL_OPTIONS='console=ttyS0,115200 quiet panic=1 no_timer_check cryptomgr.notests swiotlb=noforce memhp_default_state=online'

readonly SECTORS_PER_MIB=2048
readonly BOOT_MIB=31 CLOUD_START_MIB=1 FULL_START_MIB=32 ROOT_START_MIB=64 ROOT_MIB=448

download() {
  local kernels libraries
  mapfile -t kernels < <(apt-cache "$@" depends linux-image-{cloud-,}amd64 | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
  ((${#kernels[@]} == 2)) || { echo "apt knows no package linux-image-cloud-amd64; the image needs Debian's archive" >&2 && return 1; }
  # Those that Debian's base system lacks. Their names change with its release.
  mapfile -t libraries < <(apt-cache "$@" depends lvm2 dmsetup libedit2 ntfs-3g |
    sed -En 's/^ *Depends: (lib(aio|bsd|devmapper|edit|fuse|ntfs).*)/\1/p' | sort -u)
  apt-get "$@" -qq download "${kernels[@]}" "${PACKAGES[@]}" "${libraries[@]}"
}

# The system's package lists may be absent or stale, and only root can refresh them, so the second try uses its own.
download_with_own_lists() {
  mkdir -p apt/lists/partial
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >apt/no-hooks.conf
  local options=(-c apt/no-hooks.conf -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt")
  # One broken source fails the whole update, though Debian's own lists may have arrived.
  apt-get "${options[@]}" -qq -o Acquire::Languages=none update || true
  rm -f ./*.deb
  download "${options[@]}"
}

unpack_packages() {
  # Newer packages keep everything below /usr; these links give older ones the same layout.
  mkdir -p debian/usr/{bin,sbin,lib}
  ln -s usr/bin usr/sbin usr/lib debian/
  for package in ./*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C debian
  done
  cloud=$(ls debian/lib/modules | grep -e -cloud-)
  full=$(ls debian/lib/modules | grep -v -e -cloud-)
  depmod -b debian "$cloud"
  depmod -b debian "$full"
}

# KERNEL MODULE... Prints the files of the modules and of all that they need, in the order in which they must be loaded.
module_files() {
  modprobe -C /dev/null -d debian -S "$1" --show-depends -a "${@:2}" |
    sed -n 's|^insmod .*/\(lib/modules/.*[^ ]\) *$|\1|p' | awk '!seen[$0]++'
}

# Packing and checkouts do not always keep modes, so a file is executable if it starts like a script.
copy_from_recipe() {
  cp -r --no-preserve=mode "$recipe/$1/." "$1"
  (cd "$recipe/$1" && grep -rl '^#!/') | while read -r script; do chmod 755 "$1/$script"; done
}

# TREE KERNEL MODULE...
install_modules() {
  local tree=$1 kernel=$2 file
  for file in $(module_files "${@:2}"); do
    install -D -m 644 "debian/$file" "$tree/$file"
  done
  cp "debian/lib/modules/$kernel"/modules.{order,builtin*} "$tree/lib/modules/$kernel/"
  depmod -b "$tree" "$kernel"
}

# TREE PROGRAM... Each library comes from the packages, or else from this machine.
install_libraries() {
  local tree=$1 needed file
  needed=$(LD_LIBRARY_PATH=debian/lib/x86_64-linux-gnu ldd "${@:2}")
  if grep 'not found' <<<"$needed" >&2; then return 1; fi
  for file in $(sed -n 's|^\t\([^ ]* => \)\?\([^ ]*/[^ ]*\) .*|\2|p' <<<"$needed" | sort -u); do
    install -D "$file" "$tree${file#debian}"
  done
}

archive() {
  (cd "$1" && find . | cpio --quiet -o -H newc -R 0:0)
}

# KERNEL MODULE... Prints the archive.
make_initramfs() {
  rm -rf initramfs
  mkdir -p initramfs/{bin,dev,modules,proc,root,sys}
  copy_from_recipe initramfs
  cp debian/bin/busybox initramfs/bin/
  local order=10 file
  for file in $(module_files "$@"); do
    cp "debian/$file" "initramfs/modules/$((order++))-${file##*/}"
  done
  archive initramfs
}

make_root() {
  mkdir -p root/{dev,proc,sys,run,mnt,home,opt,srv,www,usr/{bin,sbin,local/bin},var/{lib,log}}
  install -d -m 1777 root/tmp root/var/tmp
  install -d -m 700 root/root
  ln -s ../run root/var/run
  copy_from_recipe root
  ln -s ../proc/self/mounts root/etc/mtab

  install -D debian/bin/busybox root/bin/busybox
  install debian/bin/bash-static root/bin/bash
  install debian/usr/sbin/qemu-ga "$(command -v resize2fs)" root/usr/sbin/
  echo $((ROOT_MIB * SECTORS_PER_MIB)) >root/var/lib/root-sectors
  local applet
  for applet in $(root/bin/busybox --list-full); do
    [[ -e root/$applet ]] || ln -s /bin/busybox "root/$applet"
  done
  # QEMU itself needs every library that its guest agent does, so this machine has them. resize2fs is its own.
  install_libraries root root/usr/sbin/{qemu-ga,resize2fs}
  install_modules root "$cloud" "${ROOT_MODULES[@]}"
  install_modules root "$full" "${ROOT_MODULES[@]}" "${FULL_ROOT_MODULES[@]}"
}

make_root_partition() {
  # Inode tables are zeroed now, or else every guest would write them into its own overlay.
  mke2fs -q -t ext4 -b 4096 -m 1 -L tiny -E lazy_itable_init=0,lazy_journal_init=0 -d root root.img "${ROOT_MIB}M"
  # mke2fs copies the builder's user and group.
  find root -printf 'set_inode_field "/%P" uid 0\nset_inode_field "/%P" gid 0\n' | debugfs -w -f - root.img >/dev/null
}

# FILE START_MIB KERNEL, with the initramfs on standard input.
make_boot_partition() {
  cat >initrd
  printf 'DEFAULT tiny\nLABEL tiny\nLINUX vmlinuz\nINITRD initrd\nAPPEND %s\n' "$KERNEL_OPTIONS" >syslinux.cfg
  truncate -s "${BOOT_MIB}M" "$1"
  mformat -i "$1" -T $((BOOT_MIB * SECTORS_PER_MIB)) -h 64 -s 32 -c 64 -H $(($2 * SECTORS_PER_MIB)) ::
  syslinux --install "$1"
  mcopy -i "$1" "debian/boot/vmlinuz-$3" ::vmlinuz
  mcopy -i "$1" initrd syslinux.cfg ::
}

# FILE. Debian's shim, GRUB and kernel are signed, so they pass Secure Boot.
add_uefi_loader() {
  mkdir -p EFI/{BOOT,debian}
  cp debian/usr/lib/shim/shimx64.efi.signed EFI/BOOT/BOOTX64.EFI
  cp debian/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed EFI/BOOT/grubx64.efi
  cat >EFI/debian/grub.cfg <<END
insmod efi_gop
linux /vmlinuz $KERNEL_OPTIONS
initrd /initrd
boot
echo 'tiny: cannot boot. With UEFI it needs 384 MiB of memory.'
END
  mcopy -s -i "$1" EFI ::
}

little_endian() {
  printf '\\x%02x' $(($1 & 255)) $(($1 >> 8 & 255)) $(($1 >> 16 & 255)) $(($1 >> 24))
}

# FLAGS TYPE START_MIB SIZE_MIB. The cylinder, head and sector fields say "use the sector numbers".
partition_entry() {
  printf %b "\\x$1\\xfe\\xff\\xff\\x$2\\xfe\\xff\\xff"
  printf %b "$(little_endian $(($3 * SECTORS_PER_MIB)))" "$(little_endian $(($4 * SECTORS_PER_MIB)))"
}

# VENDOR DEVICE INDEX, as little-endian bytes. Asks the BIOS for that PCI device, and chooses the full kernel if it is there.
choose_full_with() {
  printf %b "\\xba$1\\xb9$2\\xbe$3" '\xb8\x02\xb1\xcd\x1a' # dx, cx, si; ax = 0xb102; int 0x1a
  choose_full_unless_carry
}

choose_full_unless_carry() {
  printf %b '\x72\x06\x66\xbd' "$(little_endian $((FULL_START_MIB * SECTORS_PER_MIB)))" # jc over this; ebp = its sector
}

# Leaves the first sector of the kernel's partition in ebp.
choose_kernel() {
  printf %b '\x52\x66\xbd' "$(little_endian $((CLOUD_START_MIB * SECTORS_PER_MIB)))" # push dx; ebp = the cloud kernel's
  choose_full_with '\x86\x80' '\x22\x29' '\x01\x00' # AHCI, besides the chipset's own
  choose_full_with '\x86\x80' '\xd3\x10' '\x00\x00' # e1000e
  choose_full_with '\xf4\x1a' '\x04\x10' '\x00\x00' # virtio-scsi
  printf '\xb4\x41\xbb\xaa\x55\xb2\xe0\xcd\x13'     # Is there a drive 0xe0? That is SeaBIOS's first CD drive.
  choose_full_unless_carry
  printf '\x5a'                                     # pop dx
}

# Starts a boot partition, but first writes SeaBIOS's memory over itself, so that QEMU's emulator forgets the code that
# ran there. The BIOS has its stack among that code, and each write to it holds a spin lock while all of the page's
# code is checked. The thread that ends a disk read wants that lock too, and on a busy host it would spin for seconds.
boot_code() {
  choose_kernel
  printf '\xfa\xfc\xb8\x00\xe8\x8e\xd8\x8e\xc0'     # cli; cld; ds = es = 0xe800
  printf '\x31\xf6\x31\xff\xb9\x00\x40\xf3\xa5'     # si = di = 0; cx = 0x4000; rep movsw
  printf '\x8e\xd9\x8e\xd1\xbc\x00\x7c\xfb'         # ds = ss = 0; sp = 0x7c00; sti
  printf '\x66\x6a\x00\x66\x55'                     # push a request to read the sector in ebp
  printf '\x51\x68\x00\x7c\x6a\x01\x6a\x10\x89\xe6' # to 0:0x7c00, over this code; si = sp
  printf '\xb4\x42\x9c\x51\x68\x00\x7c'             # ah = 0x42; push the flags and 0:0x7c00 to return to
  printf '\xff\x2e\x4c\x00'                         # jump to the handler of int 0x13
}

master_boot_record() {
  boot_code | dd status=none bs=446 iflag=fullblock conv=sync
  partition_entry 80 0e $CLOUD_START_MIB $BOOT_MIB
  partition_entry 00 83 $ROOT_START_MIB $ROOT_MIB
  partition_entry 00 ef $FULL_START_MIB $BOOT_MIB
  head -c 16 /dev/zero
  printf '\x55\xaa'
}

# The boot partitions are left uncompressed: they would hardly shrink, and the BIOS spins while it waits for a read.
make_disk() {
  dd status=none conv=sparse of=disk.img if=root.img bs=1M seek=$ROOT_START_MIB
  truncate -s $((ROOT_START_MIB + ROOT_MIB))M disk.img
  qemu-img convert -c -f raw -O qcow2 disk.img tiny.qcow2
  master_boot_record >start.img
  dd status=none conv=notrunc of=start.img if=cloud.img bs=1M seek=$CLOUD_START_MIB
  dd status=none conv=notrunc of=start.img if=full.img bs=1M seek=$FULL_START_MIB
  qemu-img convert -n --target-is-zero -f raw -O qcow2 start.img tiny.qcow2
}

build_tiny() {
  make_root
  make_root_partition
  make_initramfs "$cloud" "${CLOUD_INITRAMFS_MODULES[@]}" | make_boot_partition cloud.img $CLOUD_START_MIB "$cloud"
  make_initramfs "$full" "${FULL_INITRAMFS_MODULES[@]}" | gzip | make_boot_partition full.img $FULL_START_MIB "$full"
  add_uefi_loader full.img
  make_disk
}

# The archive is not compressed, since an emulated guest would take longer to unpack it than to do all the rest.
build_reader() {
  mkdir -p reader/{bin,sbin,dev,proc,sys,run,mnt}
  copy_from_recipe reader
  ln -s ../proc/self/mounts reader/etc/mtab
  install debian/sbin/lvm debian/bin/ntfs-3g $(command -v blkid dd tar) reader/bin/
  install_libraries reader reader/bin/*
  install debian/bin/busybox reader/bin/
  # The kernel runs this for a file system's module when it first meets one.
  ln -s ../bin/busybox reader/sbin/modprobe
  install_modules reader "$cloud" "${READER_MODULES[@]}"
  archive reader >reader.initrd
  install -m 644 "debian/boot/vmlinuz-$cloud" reader.kernel
}

download 2>/dev/null || download_with_own_lists
unpack_packages
for guest; do "build_$guest"; done
