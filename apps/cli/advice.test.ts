import type { CallerRole } from '#libs/contract';
import { adviceFor } from './advice';
import { COMMANDS } from './catalog';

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
