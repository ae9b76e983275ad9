# The images of docker-compose.yml. Postgres and NATS are Debian's, as in drover's tests. The last stage, drover's own
# services, is the default. Hosts' agents do not run in a container.

FROM node:24-bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev cpio kmod && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/drover
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.mjs && XDG_CACHE_HOME=/opt/drover/cache node scripts/build-reader.mjs \
  && npm prune --omit=dev --ignore-scripts

# One user in every image, since they share the volume of keys. A new volume takes its owner from these folders.
FROM node:24-bookworm-slim AS base
RUN apt-get update && apt-get install -y --no-install-recommends curl && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 7470 drover \
  && useradd --uid 7470 --gid drover --home-dir /var/lib/drover --shell /usr/sbin/nologin drover \
  && install -d -o drover -g drover -m 700 /etc/drover /var/lib/drover /srv/backups \
  && install -d -o drover -g drover -m 711 /srv/drover \
  && install -d -o drover -g drover -m 2770 /srv/drover/fencing

FROM base AS postgres
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-common \
  && echo 'create_main_cluster = false' >>/etc/postgresql-common/createcluster.conf \
  && apt-get install -y --no-install-recommends postgresql-15 && rm -rf /var/lib/apt/lists/*
COPY deploy/postgres.sh /opt/drover/deploy/
RUN chmod -R a+rX /opt/drover
USER 7470:7470

FROM base AS nats
RUN apt-get update && apt-get install -y --no-install-recommends nats-server && rm -rf /var/lib/apt/lists/*
USER 7470:7470

FROM base AS drover
RUN apt-get update && apt-get install -y --no-install-recommends qemu-utils qemu-system-x86 xz-utils zstd bzip2 unzip \
  restic ca-certificates \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/drover
COPY --from=build /opt/drover/node_modules node_modules
COPY --from=build /opt/drover/dist/bundle dist/bundle
COPY --from=build /opt/drover/dist/dashboard dist/dashboard
COPY --from=build /opt/drover/cache cache
ENV XDG_CACHE_HOME=/opt/drover/cache
# The files in the cache are named for these, their sources.
COPY guest guest
COPY native native
COPY bin bin
COPY docs/events.schema.json docs/
COPY package.json package.json
# A copy keeps the modes of the checkout, which may be for its owner alone.
RUN chmod -R a+rX bin docs guest native package.json && ln -s /opt/drover/bin/drover.js /usr/local/bin/drover
USER 7470:7470
ENTRYPOINT ["drover"]
