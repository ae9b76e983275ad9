import { routes, type UserView } from '#libs/contract';
import { age, moment, toned } from '#libs/notation';
import { deleted, deleteVerb, listVerb, noun, showVerb, verb } from '../core';
import { argument, option, requireAChange, toggle } from '../core/input';
import { parseRef, parseText } from '../core/input/values';
import { type Line, sheet, table } from '../core/output';

const ref = argument('<user>', "The user's name or id", parseRef);
const description = option('--description <text>', 'A description, in your own words', parseText);

const state = ({ disabled }: UserView): Line | null => (disabled ? toned('bad', 'disabled') : null);

const userTable = table<UserView>({
  NAME: ({ name }) => name,
  STATE: state,
  AGE: ({ createdAt }) => age(createdAt),
  DESCRIPTION: (view) => view.description,
});

const userSheet = (view: UserView): Line[] =>
  sheet({
    Name: view.name,
    State: state(view),
    Description: view.description,
    Created: moment(view.createdAt),
    Id: view.id,
  });

const create = verb({
  name: 'create',
  route: routes.createUser,
  inputs: { name: argument('<name>', 'Name for the user', parseText), description },
  examples: ['user create ci --description Builds'],
  run: async (session, body) => session.show(await session.call(routes.createUser, { body }), userSheet),
});

const list = listVerb({ route: routes.listUsers, example: 'user list', view: userTable, none: 'No users.' });

const show = showVerb({ route: routes.getUser, ref, example: 'user show admin', view: userSheet });

const set = verb({
  name: 'set',
  route: routes.changeUser,
  inputs: {
    ref,
    description,
    disabled: toggle('--disabled', "Block all of the user's tokens. Undo with --no-disabled"),
  },
  examples: ['user set ci --disabled'],
  async run(session, { ref: given, ...body }) {
    requireAChange(body);
    session.show(await session.call(routes.changeUser, { ref: given, body }), userSheet);
  },
});

const remove = deleteVerb({ route: routes.deleteUser, ref, example: 'user delete ci', view: deleted });

export const user = noun('user', 'Manage users', [create, list, show, set, remove]);
