# What every tool begins with. It takes the flags named in $flags out of the arguments, wherever they stand.
#
# $DROVER_HOOK is the hook's folder. The agent has written every answer into its `context`, so reading is copying a
# file. Changes are appended to its `effects`, as fields that end in NUL, which no argument can hold.
# A guest may be emulated, where a new process is dear, so the common paths keep to what is built into the shell.
set -eu
export LC_ALL=C
umask 077

complain() { printf '%s: %s\n' "${0##*/}" "$1" >&2; }
misuse() { complain "$1" && exit 2; }
fail() { complain "$1" && exit 1; }

# A tool's second line is its usage. charm-helpers reads that of relation-set, to see which flags it may use.
show_usage() {
  { read -r _ && read -r _ usage; } <"$0"
  printf 'Usage: %s\n' "$usage"
  exit
}

format=smart output='' relation=${JUJU_RELATION_ID:-} level=INFO all='' only_words=''
left=$#
while [ $((left -= 1)) -ge 0 ]; do
  word=$1
  shift
  case $only_words$word in
    --) only_words=yes && continue ;;
    -h | --help) show_usage ;;
    -?*) flag=${word%%=*} ;;
    *) set -- "$@" "$word" && continue ;;
  esac
  # What has a space is no flag, but a message such as "-- starting --".
  case $flag in *' '*) set -- "$@" "$word" && continue ;; esac
  case " $flags " in *" $flag "*) ;; *) misuse "there is no flag $flag" ;; esac
  case $word in
    -a | --all) all=yes && continue ;;
    --debug) level=DEBUG && continue ;;
    *=*) value=${word#*=} ;;
    *)
      [ $((left -= 1)) -ge 0 ] || misuse "$flag needs a value"
      value=$1
      shift
      ;;
  esac
  case $flag in
    --format) format=$value ;;
    -o | --output) output=$value ;;
    -r | --relation) relation=$value ;;
    -l | --log-level) level=$value ;;
    *) misuse "$flag takes no value" ;;
  esac
done
case $format in smart | json | yaml) ;; *) misuse "the format is smart, json or yaml, not $format" ;; esac

context=${DROVER_HOOK:-}/context
[ "${DROVER_HOOK:-}" ] && [ -d "$context" ] || fail 'this works only for root, in a hook that has not ended'

# Sets $name to the file name that stands for any text. The agent's `fileNameOf` does the same.
name_for() {
  name=k-$1
  case $1 in *[!A-Za-z0-9_.-]*) ;; *) [ ${#1} -gt 100 ] || return 0 ;; esac
  name=$(printf %s "$1" | sha256sum)
  name=h-${name%% *}
}

# Sets $relation to the number, and $folder to the folder, of the relation that is meant.
find_relation() {
  [ "$relation" ] || misuse 'this is no relation hook, so name a relation with -r'
  case ${relation##*:} in '' | *[!0-9]*) misuse "$relation is not the id of a relation" ;; esac
  relation=${relation##*:}
  folder=$context/relations/$relation
  [ -d "$folder" ] || misuse "this unit is in no relation $relation"
}

# Sets $settings to the folder of a unit's settings in that relation.
find_settings() {
  name_for "${1%/*}.${1##*/}"
  settings=$folder/$name
  [ -d "$settings" ] || settings=${DROVER_HOOK%+*}.series/remotes/$relation/$name
}

# The file of -o is the hook's own, and gets the usual mode.
open_output() {
  umask 022
  [ -z "$output" ] || command exec >"$output" || exit 1
}

# Prints a value that the agent wrote, or what stands for none.
answer() {
  open_output
  if [ -e "$1.$format" ]; then
    exec cat "$1.$format"
  elif [ "$format" = json ]; then
    echo null
  fi
}

record() { printf '%s\000' "$@" >>"$DROVER_HOOK/effects"; }
