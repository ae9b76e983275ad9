# Copies the NoCloud seed to /run/seed. It is not left mounted, as its content may change.
copy_seed() {
  device=$(findfs LABEL=CIDATA || findfs LABEL=cidata) || return
  mount -r -t vfat,iso9660 "$device" /run/seed-disk || return
  cp /run/seed-disk/* /run/seed/
  umount /run/seed-disk
} 2>/dev/null
