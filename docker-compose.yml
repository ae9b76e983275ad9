# The control plane, with each service in a container of its own. See docs/how-to/deploy.md.
# It holds no secret: `init` makes those, in the volumes `keys` and `authority`.

x-container: &container
  user: '7470:7470'
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  restart: unless-stopped

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 60s

x-server: &server
  <<: *container
  depends_on:
    init: { condition: service_completed_successfully }

x-environment: &environment
  DROVER_METRICS_LISTEN: 0.0.0.0:9470
  DROVER_HOST_NATS_URL: tls://${DROVER_NAME:-localhost}:4222

x-service: &service
  <<: *container
  build: { context: ., target: drover }
  init: true
  entrypoint: [node, --no-memory-reducer, --env-file=/etc/drover/drover.env, /opt/drover/bin/drover.js, serve]
  environment: *environment
  volumes: ['keys:/etc/drover:ro']
  depends_on:
    postgres: { condition: service_healthy }
    nats: { condition: service_healthy }
  healthcheck:
    <<: *health
    test: [CMD, curl, -fsS, --cacert, /etc/drover/ca.pem, 'https://localhost:9470/healthz']

services:
  init:
    <<: *container
    build: { context: ., target: drover }
    restart: 'no'
    entrypoint: [drover, init, /etc/drover]
    command:
      - --name=nats
      - --database=postgres
      - --alias=gateway
      - --alias=${DROVER_NAME:-localhost}
      - --shared-dir=/srv/drover
      - --ca-key=/var/lib/drover/ca.key
    volumes: ['keys:/etc/drover', 'authority:/var/lib/drover']

  postgres:
    <<: *server
    build: { context: ., target: postgres }
    entrypoint: [sh, /opt/drover/deploy/postgres.sh]
    # SIGTERM would wait for every client to leave.
    stop_signal: SIGINT
    shm_size: 256m
    volumes: ['keys:/etc/drover:ro', 'postgres:/var/lib/drover']
    healthcheck:
      <<: *health
      test: [CMD, /usr/lib/postgresql/15/bin/pg_isready, --host=localhost, --username=drover]

  nats:
    <<: *server
    build: { context: ., target: nats }
    entrypoint: [/usr/sbin/nats-server, --config, /etc/drover/nats-nats.conf, --http_port, '8222']
    stop_signal: SIGINT
    ports: ['${DROVER_BIND:-127.0.0.1}:4222:4222']
    volumes: ['keys:/etc/drover:ro', 'nats:/var/lib/drover']
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, 'http://localhost:8222/healthz']

  gateway:
    <<: *service
    command: [gateway]
    ports: ['${DROVER_BIND:-127.0.0.1}:7470:7470']
    volumes: ['keys:/etc/drover:ro', '${DROVER_SHARED:-shared}:/srv/drover']
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --cacert, /etc/drover/ca.pem, 'https://localhost:7470/readyz']

  cluster-manager:
    <<: *service
    command: [cluster-manager]

  scheduler:
    <<: *service
    command: [scheduler]

  orchestrator:
    <<: *service
    command: [orchestrator]

  host-monitor:
    <<: *service
    command: [host-monitor]
    volumes: ['keys:/etc/drover:ro', '${DROVER_SHARED:-shared}:/srv/drover']

  accounting-sink:
    <<: *service
    command: [accounting-sink]

  backup-worker:
    <<: *service
    command: [backup-worker]
    volumes: ['keys:/etc/drover:ro', '${DROVER_BACKUPS:-backups}:/srv/backups']

volumes:
  authority:
  backups:
  keys:
  postgres:
  nats:
  shared:
