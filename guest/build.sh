#!/bin/bash
# Builds drover's own guests in the current folder, which must be empty, from Debian's packages and the files beside this
# script. It needs no privilege and mounts nothing. Its arguments say which to build:
#
#   tiny     tiny.qcow2, the image that a new cluster has.
#   reader   reader.kernel and reader.initrd, which read a file from a backup's disks.
#
# The disk of tiny has two partitions: a FAT one with SYSLINUX, the kernel and an initramfs, then the ext4 root. SYSLINUX
# can be installed into a FAT image as a file, but into ext4 only when that is mounted.
set -euo pipefail
umask 022
export LC_ALL=C

recipe=$(dirname "$(readlink -f "$0")")

readonly PACKAGES=(busybox-static bash-static qemu-guest-agent lvm2 ntfs-3g)
readonly INITRAMFS_MODULES=(virtio_pci virtio_blk)
readonly ROOT_MODULES=(virtio_net virtio_console virtio_balloon virtio_rng button evdev vfat nls_cp437 nls_ascii isofs)
readonly READER_MODULES=(virtio_pci virtio_blk virtio_console xfs btrfs xxhash_generic vfat nls_cp437 nls_ascii fuse
  dm_mod dm_snapshot dm_thin_pool)

readonly SECTORS_PER_MIB=2048
readonly BOOT_START_MIB=1 BOOT_MIB=31 ROOT_START_MIB=32 ROOT_MIB=480

download() {
  local kernel libraries
  kernel=$(apt-cache "$@" depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
  [[ $kernel ]] || { echo "apt knows no package linux-image-cloud-amd64; the image needs Debian's archive" >&2 && return 1; }
  # Those that Debian's base system lacks. Their names change with its release.
  mapfile -t libraries < <(apt-cache "$@" depends lvm2 dmsetup libedit2 ntfs-3g |
    sed -En 's/^ *Depends: (lib(aio|bsd|devmapper|edit|fuse|ntfs).*)/\1/p' | sort -u)
  apt-get "$@" -qq download "$kernel" "${PACKAGES[@]}" "${libraries[@]}"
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
  kernel_version=$(ls debian/lib/modules)
  depmod -b debian "$kernel_version"
}

# Prints the files of the given modules and of all that they need, in the order in which they must be loaded.
module_files() {
  modprobe -C /dev/null -d debian -S "$kernel_version" --show-depends -a "$@" |
    sed -n 's|^insmod .*/\(lib/modules/.*[^ ]\) *$|\1|p' | awk '!seen[$0]++'
}

# Packing and checkouts do not always keep modes, so a file is executable if it starts like a script.
copy_from_recipe() {
  cp -r --no-preserve=mode "$recipe/$1/." "$1"
  (cd "$recipe/$1" && grep -rl '^#!/') | while read -r script; do chmod 755 "$1/$script"; done
}

# TREE MODULE...
install_modules() {
  local tree=$1 file
  for file in $(module_files "${@:2}"); do
    install -D -m 644 "debian/$file" "$tree/$file"
  done
  cp "debian/lib/modules/$kernel_version"/modules.{order,builtin*} "$tree/lib/modules/$kernel_version/"
  depmod -b "$tree" "$kernel_version"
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

make_initramfs() {
  mkdir -p initramfs/{bin,dev,modules,proc,root,sys}
  copy_from_recipe initramfs
  cp debian/bin/busybox initramfs/bin/
  local order=10 file
  for file in $(module_files "${INITRAMFS_MODULES[@]}"); do
    cp "debian/$file" "initramfs/modules/$((order++))-${file##*/}"
  done
  archive initramfs >initrd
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
  install_modules root "${INITRAMFS_MODULES[@]}" "${ROOT_MODULES[@]}"
}

make_root_partition() {
  # Inode tables are zeroed now, or else every guest would write them into its own overlay.
  mke2fs -q -t ext4 -b 4096 -m 1 -L tiny -E lazy_itable_init=0,lazy_journal_init=0 -d root root.img "${ROOT_MIB}M"
  # mke2fs copies the builder's user and group.
  find root -printf 'set_inode_field "/%P" uid 0\nset_inode_field "/%P" gid 0\n' | debugfs -w -f - root.img >/dev/null
}

make_boot_partition() {
  truncate -s "${BOOT_MIB}M" boot.img
  mformat -i boot.img -T $((BOOT_MIB * SECTORS_PER_MIB)) -h 64 -s 32 -c 64 -H $((BOOT_START_MIB * SECTORS_PER_MIB)) ::
  syslinux --install boot.img
  mcopy -i boot.img "debian/boot/vmlinuz-$kernel_version" ::vmlinuz
  mcopy -i boot.img initrd "$recipe/syslinux.cfg" ::
}

little_endian() {
  printf '\\x%02x' $(($1 & 255)) $(($1 >> 8 & 255)) $(($1 >> 16 & 255)) $(($1 >> 24))
}

# FLAGS TYPE START_MIB SIZE_MIB. The cylinder, head and sector fields say "use the sector numbers".
partition_entry() {
  printf %b "\\x$1\\xfe\\xff\\xff\\x$2\\xfe\\xff\\xff"
  printf %b "$(little_endian $(($3 * SECTORS_PER_MIB)))" "$(little_endian $(($4 * SECTORS_PER_MIB)))"
}

# Starts the boot partition, but first writes SeaBIOS's memory over itself, so that QEMU's emulator forgets the code that
# ran there. The BIOS has its stack among that code, and each write to it holds a spin lock while all of the page's
# code is checked. The thread that ends a disk read wants that lock too, and on a busy host it would spin for seconds.
boot_code() {
  printf '\xfa\xfc\xb8\x00\xe8\x8e\xd8\x8e\xc0'     # cli; cld; ds = es = 0xe800
  printf '\x31\xf6\x31\xff\xb9\x00\x40\xf3\xa5'     # si = di = 0; cx = 0x4000; rep movsw
  printf '\x8e\xd9\x8e\xd1\xbc\x00\x7c\xfb'         # ds = ss = 0; sp = 0x7c00; sti
  printf '\x66\x6a\x00\x66\x68'                     # push a request to read the partition's first sector
  printf %b "$(little_endian $((BOOT_START_MIB * SECTORS_PER_MIB)))"
  printf '\x51\x68\x00\x7c\x6a\x01\x6a\x10\x89\xe6' # to 0:0x7c00, over this code; si = sp
  printf '\xb4\x42\x9c\x51\x68\x00\x7c'             # ah = 0x42; push the flags and 0:0x7c00 to return to
  printf '\xff\x2e\x4c\x00'                         # jump to the handler of int 0x13
}

master_boot_record() {
  boot_code | dd status=none bs=446 iflag=fullblock conv=sync
  partition_entry 80 0e $BOOT_START_MIB $BOOT_MIB
  partition_entry 00 83 $ROOT_START_MIB $ROOT_MIB
  head -c 32 /dev/zero
  printf '\x55\xaa'
}

# The boot partition is left uncompressed: it would hardly shrink, and the BIOS spins while it waits for a read.
make_disk() {
  dd status=none conv=sparse of=disk.img if=root.img bs=1M seek=$ROOT_START_MIB
  truncate -s $((ROOT_START_MIB + ROOT_MIB))M disk.img
  qemu-img convert -c -f raw -O qcow2 disk.img tiny.qcow2
  master_boot_record >start.img
  dd status=none conv=notrunc of=start.img if=boot.img bs=1M seek=$BOOT_START_MIB
  qemu-img convert -n --target-is-zero -f raw -O qcow2 start.img tiny.qcow2
}

build_tiny() {
  make_initramfs
  make_root
  make_root_partition
  make_boot_partition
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
  install_modules reader "${READER_MODULES[@]}"
  archive reader >reader.initrd
  install -m 644 "debian/boot/vmlinuz-$kernel_version" reader.kernel
}

download 2>/dev/null || download_with_own_lists
unpack_packages
for guest; do "build_$guest"; done
