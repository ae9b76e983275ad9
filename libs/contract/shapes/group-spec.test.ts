import { parseGroupSpec } from './group-spec';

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

test.each([
  ['body', []],
  ['template', { size: 1 }],
  ['size', own({ size: -1 })],
  ['sise', own({ sise: 1 })],
  ['template.name', own({ template: { name: 'a' } })],
  ['template.nics[0].network', own({ template: { nics: [{ network: 5 }] } })],
  ['health', own({ health: { tcp: 22, http: 80 } })],
  ['health.tcp.port', own({ health: { tcp: 0 } })],
  ['flavor.plugin', own({ flavor: { plugin: 'swarm' } })],
  [
    'flavor.properties.flavors[0].properties.x',
    own({ flavor: { plugin: 'combo', properties: { flavors: [vanilla({ x: 1 })] } } }),
  ],
  ['Properties', { ID: 'web' }],
  ['Properties.Allocation.Size', infraKit({ Allocation: { Size: '2' } })],
  ['Properties.Allocation.Size', infraKit({ Allocation: { Size: 1, size: 2 } })],
  ['Properties.Instance.Plugin', infraKit({ Instance: { Plugin: 7 } })],
  ['Properties.Instance.Properties.cores', infraKit({ Instance: { Properties: { cores: 0 } } })],
  ['Properties.Update.maxSurge', infraKit({ Update: { maxSurge: 0.5 } })],
])('a bad %s is named as it was written', (field, body) => {
  expect(() => parseGroupSpec(body)).toThrow(expect.objectContaining({ field }));
});
