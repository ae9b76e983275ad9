# A hook's mark is the folder units/UNIT/marks/HOOK. Once it is there, that hook is never started again. It holds:
#
#   alive     a pipe that the hook's supervisor keeps open, so no reboot or reused process id can pass for it
#   context   what the tools read, until the hook ends
#   effects   what they have set
#   log       a pipe for all that the hook prints, which is copied to `printed`
#   held      there while the hook is left to an operator, whose word comes through the pipe `verdict`
#   touched   there once the operator has run something
#   group     the hook's process group, and the uptime at which it began
#   last      there if its series has run long enough, and is to stop after it
#   end       how it ended, written once `output` and all else is on the disk
#
# The later hooks of a series are HOOK+1, HOOK+2 and so on. Their marks stay until the next series, so that whoever takes
# over can learn how far it came. The folder HOOK.series holds the uptime at which it `began`, and the `remotes`' settings.

# Succeeds if the supervisor of the mark $1 is gone, or goes within $2 seconds.
# Opening the pipe both ways for a moment keeps the opening for reading from waiting for a writer.
is_gone_within() (
  exec 8<>"$1/alive" <"$1/alive" 8>&- >/dev/null 2>&1
  exec timeout "$2" cat
) 2>/dev/null

# Gives this shell the environment and the folder of the hook whose mark is $1.
enter_hook() {
  . "$1/context/environment"
  export DROVER_HOOK="$1" CHARM_DIR="${1%/marks/*}/charm" DEBIAN_FRONTEND=noninteractive HOME="${HOME:-/root}"
  export JUJU_CHARM_DIR="$CHARM_DIR" PATH="$tools/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
  umask 022
  cd "$CHARM_DIR"
}

# Sets $obstacle to why the file $1 cannot be run as a hook, if it cannot.
find_obstacle() {
  obstacle=''
  [ -f "$1" ] && [ -x "$1" ] || obstacle=not-executable
  [ -e "$1" ] || obstacle=absent
}

# It never waits, even if nobody listens any more.
give_verdict() { echo "$2" 1<>"$1/verdict"; }
