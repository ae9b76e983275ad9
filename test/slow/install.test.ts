// Installs the package the two ways that people do, and boots a guest from each. As root it does so once more as
// `nobody`, who has no sudo and an empty home, and so builds the image too.
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { eventually } from '../support/eventually';
import { Lab } from '../support/namespaces';
import { Program, ROOT } from '../support/program';

const NOBODY = 65_534;
/** A step that hangs is ended, with its output shown, before the test's own time runs out. */
const STEP_MS = 480_000;
const GET = 'fetch(process.argv[1]).then((reply) => reply.text()).then(console.log)';
const scratch = mkdtempSync(join(tmpdir(), 'drover-install-'));
let tarball: string;

async function succeeds(program: Program): Promise<string> {
  const outcome = await program.endsWithin(STEP_MS);
  expect(outcome).toMatchObject({ status: 0 });
  return outcome.stdout;
}

beforeAll(async () => {
  chmodSync(scratch, 0o755);
  const packed = await succeeds(new Program(['npm', 'pack', '--silent', '--pack-destination', scratch], { cwd: ROOT }));
  tarball = join(scratch, packed.trim().split('\n').at(-1)!);
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const { uid: ownUid, gid: ownGid } = userInfo();
const cases = (ownUid === 0 ? [0, NOBODY] : [ownUid]).flatMap((uid) => [
  ['tarball', uid] as const,
  ['git URL', uid] as const,
]);

test.each(cases)(
  'the %s installs and boots a guest, as user %d',
  async (source, uid) => {
    const home = mkdtempSync(join(scratch, 'home-'));
    const project = join(home, 'project');
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{}');
    await succeeds(
      new Program(['git', 'clone', '--quiet', '--bare', '--no-hardlinks', ROOT, join(home, 'drover.git')]),
    );
    if (uid !== ownUid) await succeeds(new Program(['chown', '-R', `${uid}:${uid}`, home]));
    // npm's own variables would point the inner npm back at this checkout and this user's cache.
    const outer = Object.keys(process.env).filter((name) => /^(npm_|XDG_)/.test(name));
    const env = {
      ...Object.fromEntries(outer.map((name) => [name, undefined])),
      DROVER_DIR: join(home, 'cluster'),
      // Unlike other programs under test, npm reaches a registry, which may be behind a private CA.
      NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
    };
    const user = uid === ownUid ? { env } : { uid, gid: uid, env: { ...env, HOME: home } };
    const run = (...args: string[]) => new Program(args, { cwd: project, timeout: STEP_MS, ...user });

    const fromTarball = source === 'tarball';
    const install = fromTarball ? ['--global', '--prefix', home, tarball] : [`git+file://${home}/drover.git`];
    await succeeds(run('npm', 'install', ...install));
    const drover = fromTarball ? join(home, 'bin', 'drover') : join(project, 'node_modules', '.bin', 'drover');

    await succeeds(run(drover, 'setup'));

    // What needs a registry is done, and the guest gets no route out.
    const lab = new Lab();
    const machine = await lab.add('machine');
    const account = ['setpriv', `--reuid=${uid}`, `--regid=${uid === ownUid ? ownGid : uid}`, '--clear-groups'];
    const variables = [
      `PATH=${process.env.PATH}`,
      `HOME=${uid === ownUid ? homedir() : home}`,
      `DROVER_DIR=${env.DROVER_DIR}`,
    ];
    const offline = (...args: string[]) =>
      machine.spawn([...account, 'env', '-i', '-C', project, ...variables, ...args]);
    const get = (url: string) => machine.run(process.execPath, '-e', GET, url);

    try {
      await offline(drover, 'up', '--listen', '127.0.0.1:0').prints(/drover is ready/);
      const create = 'instance create web-1 --image tiny --memory 128M --forward 80 --json'.split(' ');
      const [{ hostPort }] = JSON.parse(await succeeds(offline(drover, ...create))).forwards;
      expect(await eventually(() => get(`http://127.0.0.1:${hostPort}`))).toContain('web-1');
      const { url } = JSON.parse(readFileSync(join(home, 'cluster', 'cluster.json'), 'utf8'));
      expect(await get(`${url}/docs/swagger-ui.css`)).toContain('.swagger-ui');
    } finally {
      await succeeds(offline(drover, 'down')).finally(() => lab.remove());
    }
  },
  600_000,
);
