# What udev does on a larger system. These are functions, as every program that starts costs an emulated guest time.

GROWN_TO=/var/lib/root-sectors

# Each device names its driver by an alias. Most have none here, which is no failure.
load_drivers() {
  modprobe -q -a $(cat /sys/bus/virtio/devices/*/modalias /sys/bus/pci/devices/*/modalias \
    /sys/bus/platform/devices/*/modalias /sys/bus/scsi/devices/*/modalias 2>/dev/null) \
    button evdev vfat nls_cp437 nls_ascii
  # USB devices answer some time after their controller, and that may be before anything listens.
  [ ! -d /sys/bus/usb ] || modprobe -a usbhid hid_generic
}

# NAME, such as vdb. Links to the disk by its serial number, under the name that udev would give.
name_disk() {
  case $1 in
    vd*[a-z])
      kind=virtio-
      read -r serial <"/sys/block/$1/serial"
      ;;
    sd*[a-z])
      read -r vendor <"/sys/block/$1/device/vendor"
      [ "$vendor" = ATA ] && kind=ata-QEMU_HARDDISK_ || kind=scsi-0QEMU_QEMU_HARDDISK_
      serial=$(tail -c +5 "/sys/block/$1/device/vpd_pg80" 2>/dev/null | tr -d ' \0')
      ;;
    *) return ;;
  esac
  [ -z "$serial" ] || ln -sf "../../$1" "/dev/disk/by-id/$kind$serial"
}

unname_disk() {
  for link in /dev/disk/by-id/*; do
    [ "$(readlink "$link")" != "../../$1" ] || rm "$link"
  done
}

# Lets the root file system fill its partition.
grow_root() {
  while read -r device folder _; do
    [ "$folder" = / ] && root=$device
  done </proc/mounts
  read -r sectors <"/sys/class/block/${root##*/}/size"
  read -r grown_to <$GROWN_TO
  [ "$sectors" != "$grown_to" ] || return 0
  resize2fs "$root" >/dev/null 2>&1 && echo "$sectors" >$GROWN_TO || echo 'tiny: cannot grow the root file system'
}

# FOLDER in /sys. The first core has no switch. The kernel brings new memory online by itself.
start_core() {
  [ ! -e "$1/online" ] || echo 1 >"$1/online"
}
