import { parseGroupSpec } from './parse-spec';

const template = { image: 'tiny' };
const own = (more: object) => ({ size: 1, template, ...more });
const infraKit = (more: object) => ({
  ID: 'web',
  Properties: { Allocation: { Size: 2 }, Instance: { Plugin: 'instance-qemu', Properties: template }, ...more },
});
const vanilla = (properties: object) => ({ plugin: 'vanilla', properties });

test.each([
  [{ tcp: 22 }, { tcp: { port: 22 } }],
  [{ http: 8080 }, { http: { port: 8080 } }],
  [{ http: '/up' }, { http: { path: '/up' } }],
  [{ exec: ['true'] }, { exec: { command: ['true'] } }],
  [{ exec: 'test -e /up' }, { exec: { command: ['sh', '-c', 'test -e /up'] } }],
])('the check %j is written out, and then reads as itself', (short, long) => {
  expect(parseGroupSpec(own({ health: short }))).toEqual(own({ health: long }));
  expect(parseGroupSpec(own({ health: long }))).toEqual(own({ health: long }));
});

test("InfraKit's shape becomes drover's, flavors within flavors too", () => {
  const inner = { Plugin: 'flavor-vanilla', Properties: { Init: 'a', Tags: { Tier: 'web' }, Drain: 'sync' } };
  expect(parseGroupSpec(infraKit({ Flavor: { Plugin: 'flavor-combo', Properties: { Flavors: [inner] } } }))).toEqual({
    name: 'web',
    size: 2,
    template: { image: 'tiny', driver: 'qemu' },
    flavor: {
      plugin: 'combo',
      properties: {
        flavors: [vanilla({ init: ['a'], tags: { Tier: 'web' }, drain: { command: ['sh', '-c', 'sync'] } })],
      },
    },
  });
});

test("InfraKit's keys ignore case, and its blank values are not given", () => {
  const properties = { allocation: { size: 0, logicalids: ['a'] }, instance: { properties: template }, flavor: null };
  expect(parseGroupSpec({ id: 'db', properties })).toEqual({ name: 'db', logicalIds: ['a'], template });
  expect(parseGroupSpec(infraKit({ Allocation: { Size: 0, LogicalIDs: [] } }))).toMatchObject({ size: 0 });
});

test("InfraKit's envelope and its manager's wrapping hold the same spec", () => {
  const { Properties: properties } = infraKit({});
  const plain = parseGroupSpec(infraKit({}));
  expect(parseGroupSpec({ Plugin: 'group', Properties: infraKit({}) })).toEqual(plain);
  expect(
    parseGroupSpec({ kind: 'group', version: 'Group/0.1.0', metadata: { name: 'group/web' }, properties }),
  ).toEqual(plain);
  const tagged = parseGroupSpec({ kind: 'group', metadata: { name: 'web', tags: { team: 'shop' } }, properties });
  expect(tagged.template.labels).toEqual({ team: 'shop' });
});

test("a combo may be a list, a plugin have any prefix, and InfraKit's simulator any properties", () => {
  const Attachments = [{ ID: 'data', Type: 'ebs' }, 'logs'];
  const Properties = [{ Plugin: 'french_vanilla', Properties: { Attachments, InitScriptTemplateURL: '' } }];
  const Instance = { Plugin: 'simulator/compute', Properties: { Note: 'any', Cores: 2 } };
  expect(parseGroupSpec(infraKit({ Instance, Flavor: { Plugin: 'combo', Properties } }))).toMatchObject({
    template: { driver: 'sim', cores: 2, hints: { Note: 'any' } },
    flavor: { plugin: 'combo', properties: { flavors: [vanilla({ attachments: ['data', 'logs'] })] } },
  });
});

test('a value is read as the type of its field, with quotes or without', () => {
  const spec = (number: (value: number) => unknown, text: (value: number) => unknown, yes: unknown) => ({
    size: number(3),
    template: { ha: yes, labels: { v: text(2) }, forwards: [{ guestPort: number(80), hostPort: number(8080) }] },
    health: { http: number(81), graceSeconds: number(0.5) },
    flavor: vanilla({ tags: { rack: text(7) }, drain: { command: ['sleep', text(5)], timeoutSeconds: number(9) } }),
    update: { maxSurge: number(1) },
  });
  expect(parseGroupSpec(spec(String, Number, 'yes'))).toEqual(parseGroupSpec(spec(Number, String, true)));
  expect(parseGroupSpec(own({ template: { hints: { a: '1', b: 1 }, labels: null } })).template).toEqual({
    hints: { a: '1', b: 1 },
  });
});

test.each([
  ['body', []],
  ['template', { size: 1 }],
  ['size', own({ size: -1 })],
  ['sise', own({ sise: 1 })],
  ['template.name', own({ template: { name: 'a' } })],
  ['template.nics[0].network', own({ template: { nics: [{ network: [] }] } })],
  ['health', own({ health: { tcp: 22, http: 80 } })],
  ['health.tcp.port', own({ health: { tcp: 0 } })],
  ['flavor.plugin', own({ flavor: { plugin: 'swarm' } })],
  [
    'flavor.properties.flavors[0].properties.x',
    own({ flavor: { plugin: 'combo', properties: { flavors: [vanilla({ x: 1 })] } } }),
  ],
  ['Properties', { ID: 'web' }],
  ['Properties.Allocation.Size', infraKit({ Allocation: { Size: '2,000' } })],
  ['kind', { kind: 'pool', metadata: {}, properties: {} }],
  ['metadata.name', { kind: 'group', metadata: { name: '-' }, properties: infraKit({}).Properties }],
  ['Properties.Properties.Allocation.Size', { Plugin: 'group', Properties: infraKit({ Allocation: { Size: -1 } }) }],
  ['Properties.Instance.Plugin', infraKit({ Instance: { Plugin: 'instance-vagrant', Properties: { Box: 'a' } } })],
  [
    'Properties.Flavor.properties.InitScriptTemplateURL',
    infraKit({ Flavor: vanilla({ InitScriptTemplateURL: 'file://a' }) }),
  ],
  ['Properties.Allocation.Size', infraKit({ Allocation: { Size: 1, size: 2 } })],
  ['Properties.Instance.Plugin', infraKit({ Instance: { Plugin: 7 } })],
  ['Properties.Instance.Properties.cores', infraKit({ Instance: { Properties: { cores: 0 } } })],
  ['Properties.Update.maxSurge', infraKit({ Update: { maxSurge: 0.5 } })],
])('a bad %s is named as it was written', (field, body) => {
  expect(() => parseGroupSpec(body)).toThrow(expect.objectContaining({ field }));
});
