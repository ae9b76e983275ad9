import { verb } from '../core';
import { argument, option, repeated } from '../core/input';
import { parseAbsolutePath, parseHostName } from '../core/input/values';

export const init = verb({
  name: 'init',
  summary: 'Write the keys and settings for `drover serve`',
  details: 'It writes those for NATS and Postgres too. Run it again to renew the certificate.',
  inputs: {
    dir: argument('<dir>', 'Folder to write. Use the same path on every control machine', parseAbsolutePath),
    names: repeated('--name <name>', 'Name or address of a control machine. Give one or three', parseHostName),
    aliases: repeated('--alias <name>', "Also certify this name, such as a balancer's (repeatable)", parseHostName),
    database: option('--database <name>', 'Machine that runs Postgres (default: the first --name)', parseHostName),
    sharedDir: option('--shared-dir <dir>', 'Folder where shared storage is mounted', parseAbsolutePath),
    dataDir: option('--data-dir <dir>', 'Folder for local data (default: /var/lib/drover)', parseAbsolutePath),
    caKey: option('--ca-key <file>', "File for the authority's private key (default: DIR/ca.key)", parseAbsolutePath),
  },
  examples: [
    'init /etc/drover --name 10.0.0.1 --shared-dir /srv/drover',
    'init /etc/drover --name c1.example --name c2.example --name c3.example --shared-dir /srv/drover',
    'init /etc/drover',
  ],
  async run(session, options) {
    const launcher = await import('#apps/launcher');
    session.show(await launcher.init(options), ({ dir, url, made, names, expiresAt, pin }) => [
      made.length > 0 ? `Made in ${dir}: ${made.join(', ')}` : `The keys in ${dir} are kept.`,
      `The certificate is good until ${expiresAt.slice(0, 10)}, for ${names.join(', ')}. Servers read it when they start.`,
      `To log in once they run: drover login ${url} --pin ${pin}`,
    ]);
  },
});
