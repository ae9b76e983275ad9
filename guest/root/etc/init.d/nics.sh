# Sets up each NIC as its line says, and by DHCP if it has none. A line is:
#
#   MAC METRIC ADDRESS/PREFIX|dhcp GATEWAY|- NAME_SERVER...

NICS=/run/seed/nics

look_up() {
  [ -e $NICS ] || return
  while read -r mac metric address gateway name_servers; do
    [ "$mac" = "$1" ] && return
  done <$NICS
  return 1
}

# A client that gets no lease in three seconds keeps trying in the background, and then records its new process id.
use_dhcp() {
  ip link set "$interface" up
  read -r host_name </proc/sys/kernel/hostname
  udhcpc -i "$interface" -x "hostname:$host_name" -b -t 3 -T 1 -A 5 -p "/run/nics/$interface" \
    -s /etc/init.d/dhcp-lease >/dev/null 2>&1 &
  echo $! >"/run/nics/$interface"
}

use_fixed_address() {
  # Neighbours may remember the address's last owner, so it is announced as the link comes up.
  echo 1 >"/proc/sys/net/ipv4/conf/$interface/arp_notify"
  ip=${address%/*} mask=${address#*/} router=${gateway#-} /etc/init.d/dhcp-lease bound
}

# A NIC that comes during the boot is found twice. Whoever makes its file in /run/nics sets it up.
claim_nic() {
  set -C
  true 2>/dev/null >"/run/nics/$interface"
  claimed=$?
  set +C
  return $claimed
}

start_nic() {
  export interface=$1 metric name_servers
  nic=/sys/class/net/$interface
  [ -e "$nic/device" ] && claim_nic || return 0
  read -r own_mac <"$nic/address"
  look_up "$own_mac" || { read -r index <"$nic/ifindex" && metric=$((9000 + index)) address=dhcp name_servers=; }
  if [ "$address" = dhcp ]; then use_dhcp; else use_fixed_address; fi
}

stop_nic() {
  [ -e "/run/nics/$1" ] || return 0
  read -r client <"/run/nics/$1" && kill "$client"
  [ ! -e "/run/name-servers/$1" ] || { rm "/run/name-servers/$1" && cat /run/name-servers/* >/etc/resolv.conf; }
  rm -f "/run/nics/$1"
} 2>/dev/null
