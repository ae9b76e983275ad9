// What the maker of the frozen fixtures and their test share: where things are, and how stored data is read.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import {
  type Account,
  addressOf,
  addUsage,
  Cluster,
  type ClusterEvent,
  type Entities,
  foldInto,
  type Kind,
  Ledger,
  NO_USAGE,
  OwnerFinder,
  type Usage,
  usageAt,
} from '#libs/domain';
import { VERSION } from '#libs/runtime';
import { openApiDocument } from '../../apps/gateway/docs/openapi';
import { imageView } from '../../apps/gateway/images/image.view';
import { groupView } from '../../apps/gateway/groups/group.view';
import { hostView } from '../../apps/gateway/hosts/host.view';
import { instanceView } from '../../apps/gateway/instances/instance.view';
import { projectView, tokenView, userView } from '../../apps/gateway/access/access.view';
import { networkView } from '../../apps/gateway/networks/network.view';
import { charmView, relationView, serviceView } from '../../apps/gateway/services/service.view';
import type { Api } from './api';
import { Program, ROOT } from './program';

export const FIXTURES = join(ROOT, 'test', 'fixtures');

/** Oldest to newest. */
export const frozenVersions = (): string[] =>
  readdirSync(FIXTURES)
    .filter((name) => /^\d+\.\d+\.\d+/.test(name))
    .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));

export const writePacked = (path: string, content: string | Buffer) =>
  writeFileSync(path, gzipSync(content, { level: 9 }));
export const readPacked = (path: string): string => gunzipSync(readFileSync(path)).toString();

/** What programs are written against, by the names of their fixtures. */
export const currentContracts = async () => ({
  openapi: JSON.parse(JSON.stringify(await openApiDocument(VERSION))),
  'events.schema': JSON.parse(readFileSync(join(ROOT, 'docs', 'events.schema.json'), 'utf8')),
});

/** As JSON, less these fields at any depth. */
const without = (value: unknown, ...fields: string[]) =>
  JSON.parse(JSON.stringify(value, (key, each) => (fields.includes(key) ? undefined : each)));

/** What the API shows of a log's end, and what was used until then. Reasons are sentences, which a release may reword. */
export function readingOfLog(events: readonly ClusterEvent[]) {
  const cluster = new Cluster();
  const accounts = new Map<string, Account>();
  const ledger = new Ledger((_before, after) => accounts.set(addressOf(after), after));
  const finder = new OwnerFinder();
  for (const event of events) {
    cluster.apply(event);
    ledger.take(finder.take(event));
  }
  const live = <K extends Kind>(kind: K, view: (entity: Entities[K]) => object) =>
    [...cluster.all(kind).values()].map(view);
  const unheard = { reason: null, stale: false, percent: null, group: null, member: null, pending: [] };
  const { id, generation, settings } = cluster.root;
  const state = {
    cluster: { id, generation, settings },
    instances: [...foldInto(new Map(), 'instance', events).values()].map((each) => instanceView(each, unheard)),
    hosts: live('host', (host) => hostView(cluster, host, false, null)),
    groups: live('group', (group) => groupView(cluster, group)),
    services: live('service', (service) => serviceView(cluster, service)),
    networks: live('network', (network) => networkView(cluster, network)),
    relations: live('relation', relationView),
    charms: live('charm', charmView),
    images: live('image', imageView),
    projects: live('project', (project) => projectView(cluster, project)),
    users: live('user', userView),
    tokens: live('token', tokenView),
  };
  // 0.1.0 knew accounts by names, and had none for the whole cluster.
  const byNames = new Map<string, Usage>();
  for (const { kind, project, id, name, reading } of accounts.values()) {
    const address = kind === 'instance' ? `instance/${id}` : `${kind}/${project.name}/${name}`;
    if (kind !== 'cluster')
      byNames.set(address, addUsage(byNames.get(address) ?? NO_USAGE, usageAt(reading, cluster.head.at)));
  }
  const usage = [...byNames].map(([address, { coreMs, memoryMiBMs, orphanedMs }]) => {
    return [address, { coreMs: `${coreMs}`, memoryMiBMs: `${memoryMiBMs}`, orphanedMs: `${orphanedMs}` }];
  });
  return { ...without(state, 'reason'), usage: Object.fromEntries(usage) };
}

export type Span = Readonly<{ from: string; to: string; position: number }>;

/** What a cluster serves, less what a restart of its guests or another machine changes. */
export async function readingOfCluster(api: Api, { from, to, position }: Span) {
  const list = async (path: string) => (await api.get(`/v1/${path}`)).items;
  const usage = await api.get(`/v1/usage?by=instance&from=${from}&to=${to}`);
  return {
    instances: without(await list('instances'), 'reason', 'run', 'position', 'startedAt', 'updatedAt', 'poll'),
    snapshots: await list('instances/marked/snapshots'),
    hosts: (await list('hosts')).map(({ id, name, state, labels }: any) => ({ id, name, state, labels })),
    images: await list('images'),
    charms: await list('charms'),
    settings: await api.get('/v1/settings'),
    usage: usage.items,
    events: (await api.events()).slice(0, position),
  };
}

/** The output of a program that has to succeed. */
export async function output(command: readonly string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
  const { status, stdout, stderr } = await new Program(command, { env }).ended;
  if (status !== 0) throw new Error(`${command[0]} ended with ${status}: ${stdout}${stderr}`);
  return stdout;
}

/** For Postgres's own programs, which would show a URL's password among their arguments. */
export function postgresEnv(databaseUrl: string): NodeJS.ProcessEnv {
  const { hostname, port, username, password, pathname } = new URL(databaseUrl);
  return { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password, PGDATABASE: pathname.slice(1) };
}

/** What the disk of the instance `marked` begins with, as `qemu-io` takes it. */
export const MARK = '-P 0x5a 0 4096';
