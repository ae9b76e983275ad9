#!/bin/bash
# Builds the Dockerfile's images with buildah, and writes them to the archive $1 for `docker load`, as drover-lab/TARGET.
#
# It asks no image registry. In place of the Dockerfile's base it makes a bare Debian 12 with the Node.js on the PATH.
# That base and the layers are kept, so a second run builds only what has changed.
set -euo pipefail
archive=$(realpath "$1")
cd "$(dirname "$0")/../.."
umask 022
export LC_ALL=C

readonly BASE=docker.io/library/node:24-bookworm-slim
readonly TARGETS=(postgres nats drover)
readonly CACHE=/var/cache/drover-lab/docker-layers

node=$(node --print process.execPath)
npm=$(dirname "$(dirname "$(realpath "$(command -v npm)")")")
work=$(mktemp -d /var/tmp/drover-images-XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT

# Its mounts are in a namespace of their own, so none outlasts it.
buildah() {
  unshare --mount buildah --root $CACHE/storage --runroot "$work/run" --storage-driver overlay "$@"
}

# Some builds of Node.js keep libraries beside their `bin`. Those stay apart, so that Debian's programs do not load them.
add_node() {
  install -D "$node" "$1/opt/node/bin/node"
  mkdir "$1/opt/node/lib"
  ldd "$node" | awk '$3 ~ /\/bin\/\.\.\/lib\// { print $3 }' | xargs -r cp -L -t "$1/opt/node/lib"
  cp -rL "$npm" "$1/opt/node/npm"
  ln -s /opt/node/bin/node "$1/usr/local/bin/node"
  ln -s /opt/node/npm/bin/npm-cli.js "$1/usr/local/bin/npm"
  # conda's stops if it may not look for its OpenSSL settings, in the folder where it was installed.
  chmod 711 "$1/root"
}

make_base() {
  local container
  unshare --mount mmdebstrap --variant=minbase --include=libatomic1 \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' bookworm "$work/root" http://deb.debian.org/debian
  add_node "$work/root"
  # As in Debian's own images, installing a package starts no service and leaves no cache.
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$work/root/usr/sbin/policy-rc.d"
  printf '%s\n' 'APT::Keep-Downloaded-Packages "false";' 'Dir::Cache { pkgcache ""; srcpkgcache ""; };' \
    'Acquire::Languages "none";' >"$work/root/etc/apt/apt.conf.d/clean"
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$work/root" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin --cmd node "$container"
  buildah commit --quiet --rm --format docker "$container" $BASE
}

# These are mounted during the build, and reach no image.
write_npm_settings() {
  local authorities
  mkdir "$work/npm"
  echo "registry=$(npm config get registry)" >"$work/npm/.npmrc"
  authorities=$(npm config get cafile)
  [ "$authorities" != null ] || authorities=${NODE_EXTRA_CA_CERTS:-/etc/ssl/certs/ca-certificates.crt}
  cp "$authorities" "$work/npm/ca.pem"
  echo cafile=/root/ca.pem >>"$work/npm/.npmrc"
}

build() {
  buildah build --isolation chroot --layers --pull-never --format docker --volume "$work/npm:/root" \
    --target "$1" --tag "docker.io/drover-lab/$1" .
}

# buildah writes one image to an archive. Unpacked in one folder they share their layers, and need one manifest.
save() {
  mkdir "$work/all"
  for target in "${TARGETS[@]}"; do
    buildah push --quiet "docker.io/drover-lab/$target" "docker-archive:$work/$target.tar:drover-lab/$target"
    tar -xf "$work/$target.tar" -C "$work/all"
    mv "$work/all/manifest.json" "$work/$target.json"
  done
  node --print 'JSON.stringify(process.argv.slice(1).flatMap(require))' "$work"/*.json >"$work/all/manifest.json"
  tar -cf "$archive" -C "$work/all" .
}

mkdir -p $CACHE
exec 9>$CACHE/lock
flock 9

recipe=$({ declare -f add_node make_base; echo "$node"; node --version; } | sha256sum)
if [ "$(cat $CACHE/recipe 2>/dev/null)" != "$recipe" ]; then
  echo "Making a stand-in for $BASE, with Node.js $(node --version)"
  rm -rf --one-file-system $CACHE/{recipe,storage}
  make_base
  echo "$recipe" >$CACHE/recipe
fi

write_npm_settings
# The stage `build` gets a name too, which keeps its layers from being pruned.
for target in build "${TARGETS[@]}"; do build "$target"; done
buildah rmi --prune >/dev/null
save
