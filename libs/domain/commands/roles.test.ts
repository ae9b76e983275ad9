import { checkRole, type Command, ROLES } from '..';
import { World } from '../world.testing';

const { cluster } = new World('h1');

const rolesThatMaySend = (command: Command) =>
  [...ROLES, 'host' as const].filter((role) => checkRole(cluster, role, command) === null);

test("admins and members may act on a project's instances", () => {
  expect(rolesThatMaySend({ type: 'StopInstance', project: 'default', instance: 'web' })).toEqual(['admin', 'member']);
});

test('only admins may act on hosts, and the refusal says so', () => {
  const command = { type: 'CordonHost', host: 'h1' } as const;
  expect(rolesThatMaySend(command)).toEqual(['admin']);
  expect(checkRole(cluster, 'member', command)?.refusal).toEqual({
    code: 'forbidden',
    detail: 'this token has the role member, and that needs admin',
  });
});

test("no token may send what drover's services do", () => {
  expect(rolesThatMaySend({ type: 'PlaceInstance', instance: 'web', host: 'h1' })).toEqual([]);
});

test("a limit on members' requests does not bind admins, and opens nothing to other roles", () => {
  const create = (priority: number) =>
    ({ type: 'CreateInstances', project: 'default', request: { name: 'web', priority } }) as const;
  expect(rolesThatMaySend(create(0))).toEqual(['admin', 'member']);
  expect(rolesThatMaySend(create(1))).toEqual(['admin']);
});
