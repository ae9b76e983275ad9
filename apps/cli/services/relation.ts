import { type RelationView, routes } from '#libs/contract';
import { AdvisedFailure, noun, projectListVerb, type Session, type Verb, verb, WAIT_INPUTS } from '../core';
import { argument, optionalArgument } from '../core/input';
import { parseRef } from '../core/input/values';
import { relationSheet, relationTable } from './views';
import { applyAndWait } from './wait';
import { type Goal, servicesIn } from './wait-status';

const ENDPOINT_HELP = 'SERVICE or SERVICE:ENDPOINT';

const SELECTION = {
  first: argument('<relation>', `The relation's number or id, or one of its ends as ${ENDPOINT_HELP}`, parseRef),
  second: optionalArgument('[other]', 'The other end of the relation', parseRef),
};

const goalOf = (relation: RelationView): Goal => ({ services: servicesIn(relation) });

const nameOf = ({ endpoints }: RelationView): string => endpoints.join(' ');

function isMeant({ id, number, endpoints }: RelationView, first: string, second: string | undefined): boolean {
  const fits = (end: string, given: string): boolean => end === given || end.startsWith(`${given}:`);
  if (second === undefined)
    return id === first || String(number) === first || endpoints.some((end) => fits(end, first));
  const [a = '', b = ''] = endpoints;
  return (fits(a, first) && fits(b, second)) || (fits(b, first) && fits(a, second));
}

async function find(session: Session, first: string, second: string | undefined): Promise<string> {
  const matches = (await session.list(routes.listRelations)).items.filter((each) => isMeant(each, first, second));
  const given = second === undefined ? first : `${first} ${second}`;
  const [match, rival] = matches;
  if (!match)
    throw new AdvisedFailure(`there is no relation "${given}"`, 'See what there is with `drover relation list`.');
  if (!rival) return match.id;
  const names = matches.map((each) => `"${nameOf(each)}"`);
  throw new AdvisedFailure(`"${given}" is ambiguous; name one of ${names.join(', ')}`);
}

const add = verb({
  name: 'add',
  summary: 'Connect two services',
  details: 'It waits until both have settled.',
  route: routes.relate,
  inputs: {
    first: argument('<one>', `One end, as ${ENDPOINT_HELP}`, parseRef),
    second: argument('<other>', `The other end, as ${ENDPOINT_HELP}`, parseRef),
    ...WAIT_INPUTS,
  },
  examples: ['relation add blog db', 'relation add blog:db db:server'],
  async run(session, { first, second, ...waitOptions }) {
    const send = (): Promise<RelationView> => session.call(routes.relate, { body: { endpoints: [first, second] } });
    const { answer } = await applyAndWait(session, waitOptions, send, goalOf);
    session.show(answer, ({ endpoints, number }) => [`${endpoints.join(' and ')} are related, as relation ${number}`]);
  },
});

const list = projectListVerb({
  route: routes.listRelations,
  example: 'relation list',
  view: relationTable,
  none: 'No relations. Try `drover relate A B`.',
});

const show = verb({
  name: 'show',
  route: routes.getRelation,
  inputs: SELECTION,
  examples: ['relation show blog db', 'relation show db:ring'],
  run: async (session, { first, second }) =>
    session.show(await session.call(routes.getRelation, { ref: await find(session, first, second) }), relationSheet),
});

const remove = verb({
  name: 'remove',
  route: routes.removeRelation,
  inputs: { ...SELECTION, ...WAIT_INPUTS },
  examples: ['relation remove blog db'],
  async run(session, { first, second, ...waitOptions }) {
    const ref = await find(session, first, second);
    const send = (): Promise<RelationView> => session.call(routes.removeRelation, { ref });
    const { answer } = await applyAndWait(session, waitOptions, send, (each) => ({ ...goalOf(each), gone: [ref] }));
    session.show(answer, () => [`The relation "${nameOf(answer)}" is ${waitOptions.noWait ? 'being ' : ''}removed`]);
  },
});

export const relate: Verb = {
  ...add,
  name: 'relate',
  aliases: ['add-relation'],
  examples: ['relate blog db', 'relate blog:db db:server'],
};

export const relation = noun('relation', 'Manage the connections between services', [add, list, show, remove]);
