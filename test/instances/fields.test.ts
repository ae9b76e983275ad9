// Takes each field of an instance through every layer that derives its list of fields. A new field joins by itself.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { parseBody } from '#libs/contract/shapes';
import { heartbeatSchema, ordersSchema, runSpecSchema } from '#libs/control';
import { addRequests, reportOf } from '#libs/control/agent/report';
import { ordersFor } from '#libs/control/monitor/orders/orders';
import { appliedSpecOf, currentOf, pendingChangesOf, requestOf, upcast, withDefaults } from '#libs/domain';
import { changesBetween } from '#libs/domain/features/groups/changes';
import { hashOf } from '#libs/domain/features/groups/resolve-revision';
import { overTheWire, PROFILE, World } from '#libs/domain/world.testing';
import {
  DEFAULT_SPEC,
  except,
  FIELD_NAMES,
  type FieldName,
  FIELDS,
  PLAIN_FIELDS,
  RUN_FIELDS,
} from '#libs/instance-fields';
import { VERSION } from '#libs/runtime';
import { CREATE_FLAGS, SET_FLAGS } from '../../apps/cli/instances/fields';
import { instanceSheet } from '../../apps/cli/instances/views';
import { openApiDocument } from '../../apps/gateway/docs/openapi';
import { instanceView } from '../../apps/gateway/instances/instance.view';
import { FIXTURES, frozenVersions, readPacked } from '../support/fixtures';

/** For the fields whose kind does not suggest a value. */
const SAMPLES: Partial<Record<FieldName, unknown>> = {
  driver: 'sim',
  image: 'other',
  disks: [{ name: 'data', sizeMiB: 8 }],
  cdroms: [null],
  nics: [{ network: 'default', mac: '52:54:00:00:00:07', address: null }],
  forwards: [{ guestPort: 80, hostPort: 8080, protocol: 'tcp' }],
  sshKeys: ['ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 someone'],
  cpu: 'host',
  storage: 'shared',
  snapshotSchedule: '0 3 * * *',
  snapshotZone: 'Europe/Paris',
  clockZone: 'Europe/Paris',
  host: 'h1',
  hostLabels: { rack: 'a' },
  labels: { tier: 'web' },
  hints: { densePack: true },
};

/** A valid value that is not the default. */
function sampleOf(field: FieldName): unknown {
  const { kind, default: value } = FIELDS[field];
  if (field in SAMPLES) return SAMPLES[field];
  if (kind === 'custom') throw new Error(`Add a value for ${field} to SAMPLES`);
  if (typeof kind !== 'string')
    return 'listOf' in kind ? kind.listOf.toReversed() : kind.find((choice) => choice !== value);
  return { flag: !value, integer: 3, count: 3, size: 512, text: 'other' }[kind];
}

/** The name is given to each instance by itself, and the digests follow from the image. */
const ASKED = except(FIELD_NAMES, ['name', 'imageDigest', 'variablesDigest', 'tpmDigest']);

const BASE = { image: 'base', driver: 'qemu' };
const askingFor = (field: FieldName) => ({ [field]: sampleOf(field) });

function newWorld(): World {
  const world = new World();
  const features = ['shared-storage', 'fencing', 'uefi', 'secure-boot', 'tpm', 'cdroms'];
  const hardware = { cpus: ['qemu64'], machines: ['pc-q35-7.2'], processor: 'any' } as const;
  world.addHost('h1', { drivers: ['qemu', 'sim'], features, hardware });
  world.must({ type: 'ChangeHost', host: 'h1', changes: { labels: { rack: 'a' } } });
  for (const [name, digit] of Object.entries({ base: 'a', other: 'b' })) {
    const content = { digest: `sha256:${digit.repeat(64)}`, sizeBytes: 1, virtualMiB: 1 };
    world.must({ type: 'StoreImage', project: 'default', name, content, replace: false });
  }
  return world;
}

function worldWith(fields: object = {}): World {
  const world = newWorld();
  const request = parseBody('CreateInstanceRequest', { name: 'web', ...BASE, ...fields });
  world.must({ type: 'CreateInstances', project: 'default', request });
  return world;
}

const LIVE = { reason: null, stale: false, percent: null, group: null, member: null };
function viewIn(world: World) {
  const web = world.instance('web');
  return overTheWire(instanceView(web, { ...LIVE, pending: pendingChangesOf(world.cluster, web) }));
}

function orderIn(world: World) {
  expect(world.place('web')).toEqual(['instance.placed']);
  return ordersSchema.parse(overTheWire(ordersFor(world.cluster, world.host('h1'), new Map()))).runs[0];
}

describe.each(ASKED)('the field %s', (field) => {
  const { changes, sentIn } = FIELDS[field];
  // A change never picks another firmware by itself, as the system on the disk might not boot with that.
  const before = field === 'secureBoot' || field === 'tpm' ? { firmware: 'uefi' } : {};
  const change = (world: World) =>
    world.act('Change', 'web', { changes: parseBody('ChangeInstanceRequest', askingFor(field)) });

  test('is taken by a create, and shown by the API and the CLI', () => {
    const world = worldWith(askingFor(field));
    const view = viewIn(world);
    expect(world.instance('web').spec[field]).toEqual(sampleOf(field));
    expect(view).toMatchObject({ [field === 'host' ? 'pinnedHost' : field]: sampleOf(field) });
    const without = { ...view, [field === 'host' ? 'pinnedHost' : field]: DEFAULT_SPEC[field] };
    expect(instanceSheet(view)).not.toEqual(instanceSheet(without));
  });

  test('changes before the first placement', () => {
    const world = worldWith(before);
    expect(change(world)).toEqual(['instance.changed']);
    expect(world.instance('web').spec[field]).toEqual(sampleOf(field));
  });

  test('changes later only when its entry allows that', () => {
    const world = worldWith({ ...before, storage: field === 'ha' ? 'shared' : 'local' });
    world.place('web');
    world.report('web', 'running');
    const [changed, refused] = [['instance.changed'], expect.objectContaining({ code: 'wrong-state' })];
    // A pin to the host that it runs on moves nothing.
    if (changes === 'any-time' || field === 'host') return expect(change(world)).toEqual(changed);
    if (changes === 'next-boot') {
      const had = world.instance('web').spec[field];
      expect(change(world)).toEqual(changed);
      expect(viewIn(world).pendingChanges).toContainEqual(expect.objectContaining({ field }));
      return expect(appliedSpecOf(world.instance('web'))[field]).toEqual(had);
    }
    expect(change(world)).toEqual(refused);
    world.act('Stop', 'web');
    world.report('web', 'exited');
    expect(change(world)).toEqual(changes === 'unbuilt' ? refused : changed);
  });

  if (!('perMember' in FIELDS[field])) {
    test("is in a group's hash, and a change replaces members unless it can be made while they run", () => {
      const world = newWorld();
      const commit = (template: object) => {
        const spec = { size: 0, template: parseBody('InstanceTemplate', { ...BASE, ...template }) };
        world.must({ type: 'CommitGroup', project: 'default', group: 'web', spec });
        return currentOf(world.cluster.groups.named('web', 'default')[0]);
      };
      const [was, is] = [commit({}), commit(askingFor(field))];
      expect(is.hash).not.toBe(was.hash);
      expect(changesBetween(was, is)).toContainEqual({ field: `template.${field}`, replaces: changes !== 'any-time' });
    });
  }

  // The disks of an export stand alone, and may go to another cluster. An import gives out the NICs and discs.
  if (!['image', 'host', 'nics', 'cdroms'].includes(field)) {
    test('is kept by an export and an import', () => {
      const exported = overTheWire(requestOf(worldWith(askingFor(field)).instance('web')));
      expect(withDefaults(parseBody('CreateInstanceRequest', exported))[field]).toEqual(sampleOf(field));
    });
  }

  test('reaches its host, which tells it back to a log that has lost the instance', () => {
    const { run, instance, spec, preferences } = orderIn(worldWith(askingFor(field)));
    if (sentIn !== 'custom') expect({ spec, preferences }[sentIn]).toMatchObject(askingFor(field));
    const record = { instance, spec, preferences, status: { state: 'running', forwards: [] }, booted: true } as const;
    const runs = [reportOf(run, record, false)];
    addRequests(runs, new Map([[run, record]]));
    const [{ guest }] = heartbeatSchema.parse(overTheWire({ ...PROFILE, boot: 'b', seq: 1, runs })).runs;
    const restored = newWorld();
    restored.must({ type: 'AdoptRun', host: 'h1', instance, report: { run, state: 'running' }, guest });
    // Outside a roll call a host's word puts a guest ahead of no other.
    expect(restored.instance('web').spec[field]).toEqual(field === 'priority' ? 0 : sampleOf(field));
  });
});

describe.each(Object.entries({ create: CREATE_FLAGS, set: SET_FLAGS }))('instance %s', (_verb, flags) => {
  test.each(PLAIN_FIELDS)('has a flag that gives %s', (field) => {
    const [command, value] = [new Command().exitOverride(), sampleOf(field)];
    const read = flags[field].declare(command);
    const name = flags[field].label.replace(/^--(no-)?/, '');
    const words = typeof value === 'boolean' ? [`--${value ? '' : 'no-'}${name}`] : [`--${name}`, String(value)];
    command.parse(words, { from: 'user' });
    expect(read()).toEqual(value);
  });
});

test('a view has just the fields that the API describes, and no secret', async () => {
  const view = viewIn(worldWith({ userData: 'a password' }));
  const { required } = (await openApiDocument(VERSION)).components.schemas.InstanceView;
  expect(Object.keys(view).sort()).toEqual(required.toSorted());
  expect(JSON.stringify(view)).not.toContain('a password');
});

test("a run's spec from 0.1.0 reads with the default of each field that has come since", () => {
  const size = { name: 'web', driver: 'qemu', cores: 1, memoryMiB: 256, firmware: 'bios' };
  const parts = { ha: false, manual: false, image: null, disks: [], nics: [], forwards: [], sshKeys: [] };
  const spec = runSpecSchema.parse({ ...size, ...parts });
  for (const field of except(RUN_FIELDS, ['name'])) expect(spec[field]).toEqual(DEFAULT_SPEC[field]);
});

describe.each(frozenVersions().filter((version) => version !== VERSION))('the logs of %s', (version) => {
  const folder = join(FIXTURES, version, 'logs');
  const events = readdirSync(folder)
    .filter((file) => file.endsWith('.jsonl.gz'))
    .flatMap((file) => readPacked(join(folder, file)).trim().split('\n'))
    .map((line) => upcast(JSON.parse(line)));
  const revisions = events.flatMap((event) => event.private?.revision ?? []);

  test('read with every field. If not, raise EVENT_SCHEMA and FOLD_VERSION', () => {
    const specs = events.flatMap(({ type, data }) => (type === 'instance.created' ? [data.spec] : []));
    const lists = new Set(
      [...specs, ...revisions.map(({ base }) => base)].map((spec) => String(Object.keys(spec).sort())),
    );
    expect([...lists]).toEqual([String(FIELD_NAMES.toSorted())]);
  });

  test("give their groups' revisions the same hashes, so a default has not changed and no member is replaced", () => {
    expect(revisions).not.toHaveLength(0);
    for (const revision of revisions) expect(hashOf(revision)).toBe(revision.hash);
  });
});
