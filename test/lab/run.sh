#!/bin/bash
# Runs the lab's tests, on Debian machines under emulation. Arguments go to Jest, and --shell gives a shell in its place.
#
# The lab has namespaces of its own. So its machines have no route out, and they all end when this script does.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin:/sbin

readonly TIME_LIMIT=3h

install_tools() {
  hash mmdebstrap ssh buildah 2>/dev/null && return
  apt-get -qq update || true
  DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install mmdebstrap openssh-client buildah
}

build_image() {
  DROVER_LAB_IMAGE=/var/cache/drover-lab/machine-$(sha256sum test/lab/image.sh | cut -c1-16)
  [ ! -d "$DROVER_LAB_IMAGE" ] || return 0
  echo "Building the machines' image in $DROVER_LAB_IMAGE"
  rm -rf --one-file-system /var/cache/drover-lab/machine-*
  mkdir -p "$DROVER_LAB_IMAGE.new"
  env -C "$DROVER_LAB_IMAGE.new" unshare --mount bash "$PWD/test/lab/image.sh"
  mv "$DROVER_LAB_IMAGE.new" "$DROVER_LAB_IMAGE"
}

# With no arguments every test runs.
wants_docker() { [[ $# = 0 || $* = *docker* ]]; }

[ "$(id -u)" = 0 ] || exec sudo --preserve-env env PATH="$PATH" "$PWD/test/lab/run.sh" "$@"

install_tools
build_image
DROVER_LAB=$(mktemp -d /var/tmp/drover-lab-XXXXXX)
trap 'rm -rf --one-file-system "$DROVER_LAB"' EXIT
export DROVER_LAB DROVER_LAB_IMAGE
if wants_docker "$@"; then test/lab/docker-images.sh "$DROVER_LAB/docker-images.tar"; fi

command=(node_modules/.bin/jest --selectProjects lab --runInBand --verbose --testTimeout 1800000 "$@")
[ "${1:-}" != --shell ] || command=(bash)

# The machines' first NICs are on `lan`, where the tests have an address too. Their second ones are on `trunk`.
timeout --foreground --signal=KILL $TIME_LIMIT unshare --net --pid --kill-child --mount-proc bash -ec '
  ip link set lo up
  ip link add lan up type bridge
  ip link add trunk up type bridge
  ip address add 10.0.0.254/24 dev lan
  "$@"; exit' lab "${command[@]}"
