import { allRoutes, type Route, routes } from '#libs/contract';
import { CATALOG } from './catalog';
import { Terminal } from './core/output/terminal';
import { run } from './core/program';

const verbs = Object.values(CATALOG)
  .flat()
  .flatMap((entry) => ('verbs' in entry ? entry.verbs : [entry]));

/** Agents and load balancers call these; people do not. */
const EXEMPT: readonly Route[] = [
  routes.join,
  routes.getBlob,
  routes.uploadBlob,
  routes.hookContext,
  routes.uploadHookOutput,
  routes.health,
  routes.readiness,
];

test('every route has a verb, or is exempt', () => {
  const keyOf = (route?: Route) => `${route?.method} ${route?.path}`;
  const covered = new Set(
    [...verbs.flatMap(({ route, bulkRoute, otherRoutes = [] }) => [route, bulkRoute, ...otherRoutes]), ...EXEMPT].map(
      keyOf,
    ),
  );
  expect(allRoutes.filter(([, route]) => !covered.has(keyOf(route))).map(([name]) => name)).toEqual([]);
});

test('every verb has examples, and each is accepted as it is written', async () => {
  for (const verb of verbs) {
    const { declare } = verb;
    jest.spyOn(verb, 'declare').mockImplementation((command) => {
      declare(command);
      return async (session) => session.terminal.print([verb.name]);
    });
  }
  for (const { name, examples } of verbs) {
    expect(examples).not.toEqual([]);
    for (const example of examples) {
      let said = '';
      const stream = { write: (text: string) => (said += text) };
      const quoted = example.replace(/ \| .*/, '').match(/(?:'[^']*'|\S)+/g) ?? [];
      const words = quoted.map((word) => word.replaceAll("'", ''));
      await run(words, new Terminal(stream, stream, {}));
      expect([example, said]).toEqual([example, `${name}\n`]);
    }
  }
});
