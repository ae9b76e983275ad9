import type { CallerRole } from '#libs/contract';
import { COMMANDS } from '../catalog';
import { adviceFor, withTargetFlags } from './advice';

const HOSTS = 'See what there is with `drover host list`.';
const NONE = 'No services. Try `drover deploy CHARM`.';
const QUOTA = 'Destroy something, or have an admin raise the quota with `drover project set shop`.';
const LOGIN = 'No contexts. Try `drover login URL`.';

test.each<[CallerRole, string, string]>([
  ['admin', HOSTS, HOSTS],
  ['member', HOSTS, ''],
  ['member', NONE, NONE],
  ['viewer', NONE, 'No services.'],
  ['member', QUOTA, QUOTA],
  ['accountant', LOGIN, LOGIN],
])('%s, of "%s", is told "%s"', (role, text, told) => {
  expect(adviceFor(role, text, COMMANDS)).toBe(told);
});

test.each([
  [{ project: 'shop' }, 'instance stop web', 'instance stop web --project shop'],
  [{ project: 'shop' }, 'instance exec web -- id', 'instance exec web --project shop -- id'],
  [{ project: 'shop' }, 'unit log a/0 --project lab', 'unit log a/0 --project lab'],
  [{ project: 'shop' }, 'token create', 'token create'],
  [{ project: 'shop', context: 'eu' }, 'group show web', 'group show web --project shop --context eu'],
  [{ dir: "/srv/o'neil $x" }, 'host fence h1', `host fence h1 --dir '/srv/o'\\''neil $x'`],
  [{ context: 'eu' }, 'context list', 'context list'],
  [{}, 'instance stop web', 'instance stop web'],
])('after %j, advice to run "%s" is to run "%s"', (flags, command, kept) => {
  expect(withTargetFlags(`Run \`drover ${command}\` first.`, flags, COMMANDS)).toBe(`Run \`drover ${kept}\` first.`);
});
