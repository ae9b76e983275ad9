// The environment variables, by what reads them. A test fails if these are not the ones that the programs name.
export const VARIABLES = {
  'For commands that call a cluster': {
    DROVER_URL: "The cluster's URL. Set `DROVER_TOKEN` with it",
    DROVER_TOKEN: 'The token to use. Without `DROVER_URL`, it replaces the token of the context or the folder',
    DROVER_CA_FILE: "The cluster's `ca.pem`, if your system does not trust its certificate. A context has its own",
    DROVER_CONTEXT: 'The context to use, in place of the current one',
    DROVER_DIR: "The cluster's folder, also for `drover up` (default: `~/.local/share/drover`)",
  },
  'For `drover up` and `drover agent`': {
    DROVER_LOG_LEVEL: '`debug`, `info`, `warn` or `error` (default: `info`)',
    DROVER_ISOLATE_GUESTS: 'Set it to `1` to give guests no route to the outside',
    DROVER_JOIN_TOKEN: "An agent's join token, in place of `--join`",
    DROVER_FLAGS: 'Flags that a systemd unit passes on, from `/etc/drover-up.env` or `/etc/drover-agent.env`',
    DROVER_METRICS_TOKEN: "The token that callers must send to an agent's `--metrics-listen`. At least 16 characters",
  },
  'For every service of `drover serve`': {
    DROVER_DATABASE_URL:
      'Required. `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, with commas between several `HOST:PORT`. Connect directly, not through a pooler',
    DROVER_NATS_URL: 'Required. `tls://HOST:PORT` or `nats://HOST:PORT`, with commas between several',
    DROVER_NATS_CREDS: 'A `.creds` file that may use every NATS subject (default: the login in `DROVER_NATS_KEYS`)',
    DROVER_CA_FILE: 'The certificate authority of NATS and the gateways, if the system does not trust it',
    DROVER_LOG_LEVEL: '`debug`, `info`, `warn` or `error` (default: `info`)',
    DROVER_METRICS_LISTEN: 'Serve `/metrics` and `/healthz` at this address (default: off)',
    DROVER_TLS_CERT: 'The certificate for the API and the metrics, in PEM. Required for any address but loopback',
    DROVER_TLS_KEY: 'The private key of that certificate',
    DROVER_INSECURE: 'Set it to `1` to let other machines connect without TLS',
  },
  'For the gateway': {
    DROVER_ADMIN_TOKEN: "Required. The cluster's own admin token. At least 16 characters",
    DROVER_DIR: 'Required. A folder that all gateways share, for images and charms',
    DROVER_LISTEN: 'The address of the API and the dashboard (default: `127.0.0.1:7470`)',
    DROVER_NATS_KEYS: 'The `nats-keys.json` that `drover init` wrote. Without it, no host can join',
    DROVER_HOST_NATS_URL: 'The address that hosts use for NATS (default: `DROVER_NATS_URL`)',
    DROVER_PUBLIC_URL: "The gateway's URL in join tokens (default: the one that the caller used)",
  },
  'For the cluster-manager': {
    DROVER_REPLACE_CLUSTER: 'The id of a cluster whose log is lost. It gives that cluster up, and starts a new one',
  },
  'For the host-monitor': {
    DROVER_SHARED_DIR: "The folder where the hosts' shared storage is mounted. Without it, there is no failover",
    DROVER_POWER_OFF_COMMAND:
      "A program that powers off a silent host. It gets the host's name, and must exit 0 only once the host is off",
  },
};
