import { argument, option, repeated } from '../core/input/inputs';
import { parseAbsolutePath, parseHostName } from '../core/input/values';
import { verb } from '../core/verb';

export const init = verb({
  name: 'init',
  summary: 'Write the keys and settings that `serve`, NATS and Postgres need. Run again, it renews the certificate',
  inputs: {
    dir: argument('<dir>', 'The folder, at the path that every control machine will have it', parseAbsolutePath),
    names: repeated('--name <name>', "A control machine's name or address; give one, or three", parseHostName),
    aliases: repeated(
      '--alias <name>',
      "Another name to certify, such as a load balancer's; repeatable",
      parseHostName,
    ),
    database: option('--database <name>', 'Where Postgres runs (default: the first --name)', parseHostName),
    sharedDir: option('--shared-dir <dir>', 'Where shared storage is mounted', parseAbsolutePath),
    dataDir: option('--data-dir <dir>', "For a machine's own data (default: /var/lib/drover)", parseAbsolutePath),
    caKey: option(
      '--ca-key <file>',
      "Where the authority's key is kept (default: ca.key in the folder)",
      parseAbsolutePath,
    ),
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
