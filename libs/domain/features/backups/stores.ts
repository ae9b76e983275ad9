import { without } from '../../basics/dictionary';
import { differences } from '../../basics/differences';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { backupFact } from '../../entities/backup/backup';
import {
  copyTo,
  LOCAL_STORE,
  type S3Login,
  type StoreDraft,
  type StoreFact,
  storeFact,
  type StoreOptions,
} from '../../entities/store/store';
import { checkSchedule } from '../../values/schedule';
import { jobsCreated } from '../jobs/begin';
import { aboutStore } from './find';
import { storeJob } from './new-jobs';

type StoreChanges = Partial<StoreOptions & Pick<StoreDraft, 'endpoint' | 'region'> & Readonly<{ login: S3Login }>>;

type StoreRequest = Pick<StoreDraft, 'name' | 'url'> & StoreChanges & Readonly<{ key?: string }>;

/** `newKey` is random, and is taken if the request has no key. */
type CreateStore = Readonly<{ request: StoreRequest; newKey: string }>;

const NEW_STORE = {
  ...{ endpoint: null, region: null, maxMiBPerSecond: null, controlPlaneSchedule: '0 1 * * *', zone: 'UTC' },
  ...{ repository: null, isKeyKnown: false, isBesideGuests: false, scheduledAt: null },
  ...{ damagedPacks: [], verifiedAt: null, faults: {} },
} as const;

const S3_URL = /^s3:\/\/[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](\/[\w.=+-]+)*$/;

const isS3 = (url: string): boolean => url.startsWith('s3:');

/** Two spellings of one place must compare equal. */
function normalUrl(url: string): string | Refused {
  const normal = url.replace(/(?<!^s3:)\/{2,}/g, '/').replace(/\/$/, '');
  const isPlain = !normal.split('/').some((part) => part === '.' || part === '..') && !/\p{Cc}/u.test(normal);
  if (isPlain && (isS3(normal) ? S3_URL.test(normal) : normal.startsWith('/'))) return normal;
  return refuse('invalid', 'must be the whole path of a folder, such as /srv/backups, or s3://BUCKET/PATH', 'url');
}

function checkOptions(store: StoreDraft, login: S3Login | undefined): Refused | null {
  const { url, endpoint, region, controlPlaneSchedule: schedule, zone } = store;
  if (isS3(url) && !login) return refuse('invalid', 'is needed for a store in S3', 'login');
  const [stray] = Object.entries({ endpoint, region, login }).filter(([, value]) => value);
  if (!isS3(url) && stray) return refuse('invalid', 'is for a store in S3', stray[0]);
  return checkSchedule({ schedule, zone }, { schedule: 'controlPlaneSchedule', zone: 'zone' });
}

/** No store lies in another. */
function checkPlace({ stores }: Cluster, { id, url, endpoint }: StoreDraft): Refused | null {
  const isNested = (other: string): boolean => `${url}/`.startsWith(`${other}/`) || other.startsWith(`${url}/`);
  const twin = [...stores.values()].find((each) => each.id !== id && each.endpoint === endpoint && isNested(each.url));
  return twin ? refuse('conflict', `the store ${twin.name} is at ${twin.url} already`, 'url') : null;
}

function defined(cluster: Cluster, { request, newKey }: CreateStore, id: string): [StoreDraft, StoreFact] | Refused {
  const { key, login, ...options } = request;
  if (cluster.stores.named(request.name).length > 0)
    return refuse('name-taken', `there is already a store "${request.name}"`, 'name');
  const url = normalUrl(request.url);
  if (typeof url !== 'string') return url;
  const store = { ...NEW_STORE, ...options, id, name: request.name, url, isKeyKnown: !!key };
  const created = { ...storeFact('store.created', store), private: { key: key ?? newKey, login } };
  return checkPlace(cluster, store) ?? checkOptions(store, login) ?? [store, created];
}

/** A worker opens its repository, or makes it. If that fails, the store is forgotten again. */
export function createStore(cluster: Cluster, command: CreateStore, { newId }: Context): Decision {
  const made = defined(cluster, command, newId());
  if (isRefused(made)) return made;
  const [store, created] = made;
  return accept([created, ...jobsCreated(cluster, [storeJob(newId(), 'open-store', store)])], [created.stream]);
}

/** `lost` is the id of a repository that did not come along when the log was restored into another folder. */
type ProvideStore = Readonly<{ url: string; formerUrl?: string; newKey: string; lost?: string }>;

/** The store of `drover up`, whose repository is made when it is needed. */
export function provideStore(cluster: Cluster, command: ProvideStore, { newId }: Context): Decision {
  const { url, formerUrl, newKey, lost } = command;
  const [local] = cluster.stores.named(LOCAL_STORE);
  if (local && local.repository === lost) {
    const afresh = storeFact('store.changed', local, { url, repository: null, damagedPacks: [], verifiedAt: null });
    // The scan finds that its backups are gone.
    return accept([afresh, ...jobsCreated(cluster, [storeJob(newId(), 'scan', local)])]);
  }
  // One that has never been used can go anywhere, as after a restore of the log into another folder.
  const follows = local && local.url !== url && (local.url === formerUrl || local.repository === null);
  if (local ?? formerUrl) return accept(follows ? [storeFact('store.changed', local, { url })] : []);
  const made = defined(cluster, { request: { name: LOCAL_STORE, url }, newKey }, newId());
  return isRefused(made) ? accept([]) : accept([made[1]]);
}

export const changeStore = aboutStore<Readonly<{ changes: StoreChanges & Readonly<{ url?: string }> }>>(
  (store, { changes: { login, ...options } }, cluster, { now }) => {
    const url = normalUrl(options.url ?? store.url);
    if (typeof url !== 'string') return url;
    const changes = differences<StoreDraft>(store, { ...options, url });
    const isRescheduled = store.scheduledAt !== null && (!!changes?.controlPlaneSchedule || !!changes?.zone);
    const after = { ...store, ...changes, ...(isRescheduled && { scheduledAt: now }) };
    const hasMoved = url !== store.url || after.endpoint !== store.endpoint;
    const refusal =
      (hasMoved ? checkPlace(cluster, after) : null) ??
      checkOptions(after, login ?? (isS3(url) ? store.secrets.login : undefined));
    if (refusal) return refusal;
    const fact = storeFact('store.changed', after);
    return login ? [{ ...fact, private: { login } }] : changes ? [fact] : [];
  },
);

/** The gateway answers with the key once this is in the log. */
export const fetchStoreKey = aboutStore((store) => [storeFact('store.key-fetched', store, { isKeyKnown: true })]);

/** What a worker has found out. */
export const noteStore = aboutStore<Partial<Pick<StoreDraft, 'repository' | 'isBesideGuests'>>>(
  (store, { repository, isBesideGuests }, { stores }, { now }) => {
    if (repository && (store.repository ?? repository) !== repository)
      return refuse('conflict', `${store.url} holds another repository than the store ${store.name} had`);
    const twin = repository && [...stores.values()].find((each) => each !== store && each.repository === repository);
    if (twin) return refuse('conflict', `${store.url} holds the repository of the store ${twin.name}`);
    const scheduledAt = repository ? (store.scheduledAt ?? now) : undefined;
    const changes = differences<StoreDraft>(store, { repository, isBesideGuests, scheduledAt });
    return changes ? [storeFact('store.changed', store, changes)] : [];
  },
);

/** Its key goes with it, so its backups could never be read again unless an admin has that. */
export const deleteStore = aboutStore<Readonly<{ force?: boolean }>>((store, { force }, cluster) => {
  const { name } = store;
  const plans = [...cluster.backupPlans.values()].filter((plan) => plan.store === name || plan.copyTo === name);
  if (plans.length > 0) return refuse('in-use', `plans use ${name}: ${listNames(plans.map((plan) => plan.name))}`);
  const [job] = cluster.jobs.usingStore(name);
  if (job) return refuse('in-use', `the job ${job.id} (${job.kind}) uses ${name}`);
  const backups = cluster.backups.inStore(name);
  if (backups.some(({ id }) => cluster.volumes.behind(id).length > 0))
    return refuse('in-use', `the trash has disks that an instant restore from ${name} has yet to fill`);
  const held = backups.filter(({ stored }) => stored).length;
  if (held > 0 && !store.isKeyKnown)
    return refuse(
      'in-use',
      `${name} holds backups, and nobody has its key. Fetch it with \`drover store key ${name}\``,
    );
  if (held > 0 && !force)
    return refuse('in-use', `${name} holds ${held} backups. With force, drover forgets them and leaves them there`);
  const relieved = [...cluster.stores.values()]
    .filter(({ faults }) => copyTo(name) in faults)
    .map((other) => storeFact('store.changed', other, { faults: without(other.faults, copyTo(name)) }));
  const forgotten = backups.map((backup) => backupFact('backup.deleted', backup));
  return [...forgotten, ...relieved, storeFact('store.deleted', store)];
});
