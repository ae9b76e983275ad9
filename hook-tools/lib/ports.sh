# Each open range is an empty file, PROTOCOL.FROM.TO. The numbers have 100000 added, so that the names sort.

# Sets $protocol, $from and $to from the name of such a file, and $range to how it is written.
read_range() {
  range=${1##*/}
  protocol=${range%%.*} range=${range#*.}
  from=$((${range%.*} - 100000)) to=$((${range#*.} - 100000))
  range=$from-$to/$protocol
  [ "$from" != "$to" ] || range=$from/$protocol
}

# Sets $ranges to all that are open, with a space before each.
list_ranges() {
  ranges=''
  for each in "$context"/ports/*; do
    [ -e "$each" ] || continue
    read_range "$each"
    ranges="$ranges $range"
  done
}

# Sets $file to the file for the tool's one argument.
find_range() {
  [ $# = 1 ] || misuse 'give one port or range, as in 80, 53/udp or 8000-8010/tcp'
  case $1 in
    */[Tt][Cc][Pp]) kind=tcp ;;
    */[Uu][Dd][Pp]) kind=udp ;;
    */*) misuse "the protocol is tcp or udp, not ${1#*/}" ;;
    *) kind=tcp ;;
  esac
  numbers=${1%/*}
  low=${numbers%%-*} high=${numbers#*-}
  for number in "$low" "$high"; do
    case $number in '' | 0* | *[!0-9]* | ??????*) false ;; *) [ "$number" -le 65535 ] ;; esac ||
      misuse "a port is a number from 1 to 65535, not $number"
  done
  [ "$low" -le "$high" ] || misuse "the range $numbers runs backwards"
  file=$context/ports/$kind.$((low + 100000)).$((high + 100000))

  for each in "$context/ports/$kind".*; do
    [ -e "$each" ] && [ "$each" != "$file" ] || continue
    read_range "$each"
    [ "$to" -lt "$low" ] || [ "$from" -gt "$high" ] || fail "$1 overlaps $range, which is open"
  done
}
