import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv/dist/2020';
import { eventView } from '#libs/contract/events';
import { Cluster } from '#libs/domain';
import { simulate } from '#libs/simulator';
import { Program, ROOT } from '../support/program';

const text = readFileSync(join(ROOT, 'docs', 'events.schema.json'), 'utf8');

test('the catalogue is up to date; if not, run "npm run events:schema"', async () => {
  const script = new Program([process.execPath, join(ROOT, 'scripts', 'event-schema.mjs'), '--print']);
  expect(await script.ended).toEqual({ status: 0, stdout: text, stderr: '' });
});

test('real events match the catalogue, and have no field that it lacks', () => {
  const closed = JSON.parse(text, (_key, value) =>
    value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value,
  );
  const validate = new Ajv({ validateFormats: false, strictTypes: false, inlineRefs: false }).compile(closed);
  const types = new Set<string>();
  // One plain seed, one with services and one with groups.
  for (const seed of [1, 2, 4]) {
    const cluster = new Cluster();
    for (const event of simulate(seed).events) {
      cluster.apply(event);
      const view = JSON.parse(JSON.stringify(eventView(cluster.root, event)));
      const faults = validate(view) ? [] : validate.errors!.filter(({ instancePath }) => instancePath !== '/type');
      if (faults.length > 0) throw new Error(JSON.stringify({ view, faults }));
      types.add(view.type);
    }
  }
  expect(types.size).toBeGreaterThan(50);
});
