#!/bin/sh
# Fails if a user of sysusers.conf is yet to be made, and its id is taken. systemd-sysusers would pick another id, and
# machines would then disagree on who owns the files on shared storage. This is also the package's preinst.
set -e

check() {
  name=$1 id=$2
  getent passwd "$name" >/dev/null && return
  for table in passwd group; do
    holder=$(getent $table "$id" | cut -d: -f1)
    [ -z "$holder" ] || [ "$holder" = "$name" ] && continue
    echo "The user $name needs the id $id, which $holder has in /etc/$table." >&2
    echo "Free that id, or create the user and group $name yourself, with the same ids on every machine." >&2
    exit 1
  done
}

check drover 7470
check drover-qemu 7471
