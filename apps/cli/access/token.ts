import {
  type CallerView,
  TIME_FORMS,
  type NewTokenView,
  readTime,
  readSpan,
  routes,
  type TokenView,
} from '#libs/contract';
import { expected, toned, UsageError } from '#libs/notation';
import { messageOf, writeFileDurably } from '#libs/runtime';
import { AdvisedFailure, noun, verb } from '../core';
import { argument, flag, option, required, rest } from '../core/input';
import { parseChoice, parsePath, parseRef, parseText } from '../core/input/values';
import { type Line, table } from '../core/output';

function parseExpiry(text: string): string {
  const now = Date.now();
  const spanMs = readSpan(text)?.ms;
  const date = new Date(spanMs === undefined ? (readTime(text, now) ?? NaN) : now + spanMs);
  return Number.isNaN(date.getTime()) ? expected(`a length of time such as 90d, or ${TIME_FORMS}`) : date.toISOString();
}

export const describeCaller = ({ user, role, project, expiresAt }: CallerView): string =>
  `${user}, as ${role}${project === null ? '' : ` in ${project}`}${expiresAt === null ? '' : `, until ${expiresAt}`}`;

const expiry = ({ expiresAt }: TokenView): Line | null =>
  expiresAt !== null && Date.parse(expiresAt) <= Date.now() ? toned('bad', 'expired') : expiresAt;

const tokenTable = (disabledUsers: ReadonlySet<string>): ((items: readonly TokenView[]) => Line[]) =>
  table<TokenView>({
    ID: ({ id, confirmed }) => (confirmed ? id : [id, ' ', toned('bad', '(unconfirmed)')]),
    USER: ({ user }) => (disabledUsers.has(user) ? [user, ' ', toned('bad', '(disabled)')] : user),
    ROLE: ({ role }) => role,
    PROJECT: ({ project }) => project,
    EXPIRES: expiry,
    DESCRIPTION: ({ description }) => description,
  });

const startOver = (id: string): string => `Run \`drover token revoke ${id}\`, and make another.`;

/** Gives the address that the login is for. */
async function saveLogin(file: string, { id, nats }: NewTokenView): Promise<string> {
  if (!nats)
    throw new AdvisedFailure(
      'That gateway has no DROVER_NATS_KEYS, so the token came with no NATS login.',
      startOver(id),
    );
  await writeFileDurably(file, nats.creds).catch((error: unknown) => {
    throw new AdvisedFailure(`Cannot write ${file}: ${messageOf(error)}`, startOver(id));
  });
  return nats.url;
}

const create = verb({
  name: 'create',
  route: routes.createToken,
  inputs: {
    user: option('--user <user>', 'User that the token is for (default: you)', parseRef),
    role: required(
      '--role <role>',
      'One of admin, accountant, member or viewer. A member or a viewer needs --project',
      parseChoice(['admin', 'accountant', 'member', 'viewer']),
    ),
    expiresAt: option(
      '--expires <when>',
      'Expire on a date, or after a time such as 90d (default: never)',
      parseExpiry,
    ),
    description: option('--description <text>', 'What the token is for', parseText),
    credsFile: option(
      '--nats-creds <file>',
      'Also write a NATS login for the event stream to this file. For accountants only',
      parsePath,
    ),
  },
  examples: [
    'token create --user ci --role member --project shop --expires 90d',
    'token create --role accountant --nats-creds billing.creds',
  ],
  async run(session, { credsFile, ...given }) {
    if (credsFile !== undefined && (given.role !== 'accountant' || session.globals.project !== undefined))
      throw new UsageError('--nats-creds is for an accountant of all projects.');
    const made = await session.call(routes.createToken, { body: { ...given, project: session.globals.project } });
    if (made.token === undefined)
      throw new AdvisedFailure('The token was made, but the answer that showed it was lost.', startOver(made.id));
    session.remark(`This is for ${describeCaller(made)}. It is not shown again.`);
    session.show(made, ({ token = '' }) => [token]);
    if (credsFile === undefined) return;
    const natsUrl = await saveLogin(credsFile, made);
    session.remark(`${credsFile} is its login to ${natsUrl}.`);
  },
});

const list = verb({
  name: 'list',
  route: routes.listTokens,
  inputs: { unconfirmed: flag('--unconfirmed', 'Show only tokens that need `drover token confirm` after a restore') },
  examples: ['token list', 'token list --unconfirmed'],
  async run(session, { unconfirmed }) {
    const tokens = await session.list(routes.listTokens, { confirmed: unconfirmed ? false : undefined });
    const users = await session.list(routes.listUsers);
    const disabledUsers = new Set(users.items.filter(({ disabled }) => disabled).map(({ name }) => name));
    const none = unconfirmed ? 'No token awaits confirmation.' : 'No tokens. Try `drover token create`.';
    await session.showList(tokens, tokenTable(disabledUsers), none);
  },
});

const ID_HELP = "The token's id: the part before the dot";

const parseId = (text: string): string => parseRef(text.replace(/\..*/s, ''));

const confirm = verb({
  name: 'confirm',
  summary: 'Let tokens work again after a restore',
  details: 'Do not confirm a token that was revoked after the backup was taken.',
  route: routes.confirmToken,
  inputs: { ids: rest('<id...>', ID_HELP, parseId) },
  examples: ['token confirm 3f2a9c0d5e7b41c8a6d2 7be41d09c3a5f6e28b10'],
  async run(session, { ids }) {
    const items: TokenView[] = [];
    for (const ref of ids) items.push(await session.call(routes.confirmToken, { ref }));
    session.show({ items, next: null }, () =>
      items.map((each) => `${each.id} is confirmed, for ${describeCaller(each)}`),
    );
  },
});

const revoke = verb({
  name: 'revoke',
  aliases: ['rm', 'delete', 'remove'],
  route: routes.revokeToken,
  inputs: { ref: argument('<id>', ID_HELP, parseId) },
  examples: ['token revoke 3f2a9c0d5e7b41c8a6d2'],
  run: async (session, target) =>
    session.show(await session.call(routes.revokeToken, target), ({ id }) => [`${id} is revoked`]),
});

export const token = noun('token', 'Create and revoke access tokens', [create, list, confirm, revoke]);

export const whoAmI = verb({
  name: 'whoami',
  route: routes.whoAmI,
  examples: ['whoami'],
  async run(session) {
    const { url } = await session.client();
    session.show(await session.call(routes.whoAmI), (caller) => [`${describeCaller(caller)}, at ${url}`]);
  },
});
