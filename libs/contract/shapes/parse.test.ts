import { InvalidField, parseBody, parseQuery } from '.';
import type { ShapeName } from '..';

function faultOf(parse: () => unknown) {
  try {
    parse();
  } catch (error) {
    if (error instanceof InvalidField) return error.field;
    throw error;
  }
}

const create = (json: string) => parseBody('CreateInstanceRequest', { name: 'web', ...JSON.parse(json) });

test.each([
  '{}',
  '{"cores": 65536, "priority": -5, "count": 10000, "userData": "😀"}',
  '{"image": null, "host": null, "apart": null}',
  '{"forwards": [{"guestPort": 80}, {"guestPort": 53, "hostPort": null, "protocol": "udp"}]}',
  '{"labels": {"constructor": "a", "toString": ""}, "hints": {"__proto__": "a", "n": 1.5, "on": true}}',
])('a good request comes through as it was given: %s', (json) => {
  expect(JSON.stringify(create(json))).toBe(JSON.stringify({ name: 'web', ...JSON.parse(json) }));
});

test.each([
  ['colour', '{"colour": "red"}'],
  ['constructor', '{"constructor": {}}'],
  ['__proto__', '{"__proto__": {"cores": 2}}'],
  ['hasOwnProperty', '{"hasOwnProperty": 1}'],
  ['forwards', '{"forwards": {"colour": "red"}}'],
  ['cores', '{"cores": null}'],
  ['cores', '{"cores": "2"}'],
  ['cores', '{"cores": 0}'],
  ['cores', '{"cores": 1.5}'],
  ['count', '{"count": 10001}'],
  ['ha', '{"ha": "true"}'],
  ['driver', '{"driver": "xen"}'],
  ['labels', '{"labels": null}'],
  ['labels', '{"labels": []}'],
  ['labels', '{"labels": {"a": 1}}'],
  ['labels', '{"labels": {"__proto__": "a"}}'],
  ['hints', '{"hints": {"a": {"b": 1}}}'],
  ['hints', '{"hints": {"a": 1e999}}'],
  ['forwards', '{"forwards": {"guestPort": 80}}'],
  ['forwards', '{"forwards": [null]}'],
  ['forwards', '{"forwards": [[]]}'],
  ['forwards[0].guestPort', '{"forwards": [{}]}'],
  ['forwards[1].hostPort', '{"forwards": [{"guestPort": 80}, {"guestPort": 80, "hostPort": 65536}]}'],
  ['forwards[0].constructor', '{"forwards": [{"guestPort": 80, "constructor": 1}]}'],
  ['userData', '{"userData": "a\\u0000"}'],
  ['labels.a', '{"labels": {"a": "\\ud800"}}'],
  ['hints.\ufffd', '{"hints": {"\\u0000": 1}}'],
  ['\ufffd', '{"\\udc00": 1}'],
])('a bad request is refused by its field: %s in %s', (field, json) => {
  expect(faultOf(() => create(json))).toBe(field);
});

test.each([undefined, null, '', 'a b', 'web_1', '-web', 'web\n', 'a'.repeat(64)])(
  'the name %j is refused, not mended',
  (name) => {
    expect(faultOf(() => parseBody('CreateInstanceRequest', { name }))).toBe('name');
  },
);

test.each<[ShapeName, unknown, string | undefined]>([
  ['EmptyRequest', undefined, undefined],
  ['EmptyRequest', { force: true }, 'force'],
  ['StopRequest', null, 'body'],
  ['StopRequest', [], 'body'],
  ['StopRequest', 'text', 'body'],
  ['ExecRequest', undefined, 'command'],
  ['ExecRequest', { command: [] }, 'command'],
  ['ChangeInstanceRequest', { name: 'web' }, 'name'],
  ['RegisterHostRequest', { name: 'h1', roles: ['*', '~db', 'web:1'], cpuPool: null }, undefined],
  ['RegisterHostRequest', { name: 'h1', roles: ['~*'] }, 'roles'],
  ['SettingsRequest', { heartbeatMs: 100, hostTimeoutMs: 86_400_000 }, undefined],
  ['SettingsRequest', { prices: { currency: 'EUR' } }, undefined],
  ['SettingsRequest', { prices: { currency: null } }, 'prices.currency'],
  ['RegisterHostRequest', { name: 'h1', labels: { rack: null } }, 'labels'],
  ['SettingsRequest', { heartbeatMs: 99 }, 'heartbeatMs'],
  ['SettingsRequest', { prices: { currency: 'EUR', coreHour: 1, memoryGiBHour: '1' } }, 'prices.coreHour'],
])('as a %s, the fault of %j is in: %s', (shape, body, field) => {
  expect(faultOf(() => parseBody(shape, body))).toBe(field);
});

test('text is limited in bytes, and deep nesting is refused without being walked', () => {
  expect(faultOf(() => create(JSON.stringify({ userData: 'é'.repeat(32_769) })))).toBe('userData');
  expect(faultOf(() => create(`{"hints": {"a": ${'['.repeat(50_000)}${']'.repeat(50_000)}}}`))).toBe('hints');
});

test('a refusal says what would do', () => {
  expect(() => parseBody('JoinRequest', {})).toThrow('token: is needed, and must be text of at most 4096 bytes');
  expect(() => parseBody('StopRequest', { froce: true })).toThrow('froce: is not a known field; the fields are force');
});

type Query = Parameters<typeof parseQuery>[1];

test.each<[ShapeName, Query, object]>([
  ['PageQuery', { limit: '10', after: '0' }, { limit: 10, after: 0 }],
  ['PageQuery', { project: 'shop' }, {}],
  ['ForceQuery', { force: 'false' }, { force: false }],
  ['InstanceQuery', { wait: 'running,held', timeout: '0.5' }, { wait: ['running', 'held'], timeout: 0.5 }],
  ['InstanceListQuery', { label: 'a=1,2', host: '7' }, { label: ['a=1,2'], host: '7' }],
  ['InstanceListQuery', { label: ['a=1', 'b='] }, { label: ['a=1', 'b='] }],
])('a query is read by the kinds of its fields: %s %j', (shape, query, parsed) => {
  expect(parseQuery(shape, query)).toEqual(parsed);
});

test.each<[ShapeName, Query]>([
  ['PageQuery', { limit: '' }],
  ['PageQuery', { limit: '1e3' }],
  ['PageQuery', { limit: '10001' }],
  ['PageQuery', { limit: ['1', '2'] }],
  ['PageQuery', { after: '9'.repeat(20) }],
  ['PageQuery', JSON.parse('{"__proto__": "a"}')],
  ['ForceQuery', { force: 'yes' }],
  ['InstanceQuery', { wait: 'running,' }],
  ['InstanceListQuery', { label: 'a' }],
  ['EventsQuery', { type: 'drover.instance' }],
])('a bad query is refused by its parameter: %s %j', (shape, query) => {
  expect(faultOf(() => parseQuery(shape, query))).toBe(Object.keys(query)[0]);
});
