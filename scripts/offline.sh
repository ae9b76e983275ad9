#!/bin/sh
# Runs a command in a network namespace of its own, which has loopback and no route out. So the guests of tests and
# benchmarks have the settings that users get, and still reach nothing beyond what the test makes. It takes root or sudo.
set -eu
PATH=$PATH:/usr/sbin:/sbin
with_loopback='ip link set lo up; exec "$@"'

[ "$(id -u)" != 0 ] || exec unshare --net sh -ec "$with_loopback" sh "$@"

# sudo replaces PATH and HOME, even where it keeps the rest.
exec sudo --preserve-env unshare --net sh -ec "$with_loopback" sh \
  setpriv --reuid "$(id -u)" --regid "$(id -g)" --init-groups env PATH="$PATH" HOME="$HOME" "$@"
