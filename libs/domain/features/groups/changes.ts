// How a member differs from its group's current revision, and whether it takes a new member to make up for that.
import { except, FIELD_NAMES, FIELDS, fieldsWith, type InstanceSpec } from '#libs/instance-fields';
import { differences, isSame } from '../../basics/differences';
import { Cluster } from '../../cluster';
import { flavorOf, UNPREPARED } from '../../entities/group/flavor';
import { currentOf, type FieldChange, type GroupState } from '../../entities/group/group';
import type { Revision } from '../../entities/group/revision';
import type { Blueprint } from '../../entities/group/spec';
import { sameStateStep, type StepFact } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { isAllShared } from '../volumes/disks';
import { networksOf, withMemberVariables } from './resolve-revision';

const OF_TEMPLATE = except(FIELD_NAMES, fieldsWith('perMember', true));

/** What a running member can take on. A plan names its labels first. */
const IN_PLACE = [
  'labels' as const,
  ...except(OF_TEMPLATE, ['labels']).filter((field) => FIELDS[field].changes === 'any-time'),
];

const REPLACING = except(OF_TEMPLATE, fieldsWith('changes', 'any-time'));

/** What a member was made from, or last changed to. */
export type MemberSource = Pick<Revision, 'base' | 'userData'> & Readonly<{ blueprint: Blueprint }>;

/** Null for an outsider, of which nothing is known. A freed group's revisions are gone, so its members speak for themselves. */
export function sourceOf(group: GroupState, { member, spec, secrets }: Instance): MemberSource | null {
  if (!member?.hash) return null;
  const revision = group.secrets.revisions.findLast(({ hash }) => hash === member.hash);
  const { base, blueprint, userData } = currentOf(group);
  // A migration, or its predecessor's disks, may have put it on the storage that is now asked for.
  if (revision && revision.base.storage !== base.storage && spec.storage === base.storage)
    return { ...revision, base: { ...revision.base, storage: spec.storage } };
  if (revision) return revision;
  const labels = Object.fromEntries(Object.entries(spec.labels).filter(([key]) => Object.hasOwn(base.labels, key)));
  const own = secrets.userData === withMemberVariables(userData, member) ? userData : (secrets.userData ?? null);
  const template = { ...blueprint.template, nics: spec.nics };
  return { base: { ...spec, labels }, userData: own, blueprint: { ...blueprint, template } };
}

const initOf = ({ flavor }: Blueprint): readonly string[] => flavorOf(flavor).prepare(UNPREPARED).init;

/** By their paths in a spec. What only follows from the flavor, such as a tag's label, goes by `flavor`. */
export function changesBetween(was: MemberSource, is: MemberSource): FieldChange[] {
  const changes = new Map<string, boolean>();
  const [old, wanted] = [was.blueprint, is.blueprint];
  const differs = (field: keyof InstanceSpec): boolean => !isSame(was.base[field], is.base[field]);
  const isOfFlavor = (field: 'labels' | 'userData'): boolean =>
    isSame(old.template[field], wanted.template[field]) && !isSame(old.flavor, wanted.flavor);
  for (const field of REPLACING.filter(differs))
    changes.set(`template.${field === 'imageDigest' || field === 'variablesDigest' ? 'image' : field}`, true);
  if (!isSame(networksOf(old).map(lower), networksOf(wanted).map(lower))) changes.set('template.nics', true);
  const hasOtherScript = was.userData !== is.userData;
  if (hasOtherScript && !isOfFlavor('userData')) changes.set('template.userData', true);
  if (!isSame(old.flavor, wanted.flavor)) changes.set('flavor', hasOtherScript && !isSame(initOf(old), initOf(wanted)));
  for (const field of IN_PLACE.filter(differs))
    if (field !== 'labels' || !isOfFlavor(field)) changes.set(`template.${field}`, false);
  for (const field of ['health', 'update', 'maxParallel'] as const)
    if (!isSame(old[field], wanted[field])) changes.set(field, false);
  return Array.from(changes, ([field, replaces]) => ({ field, replaces }));
}

const lower = (name: string): string => name.toLowerCase();

/** Thousands of members ask about the same two revisions, at each step. */
const verdicts = new WeakMap<Revision, WeakMap<MemberSource, boolean>>();

export function canBecome(origin: MemberSource | null, revision: Revision): boolean {
  if (!origin) return false;
  const known = verdicts.get(revision) ?? new WeakMap<MemberSource, boolean>();
  const verdict = known.get(origin) ?? !changesBetween(origin, revision).some(({ replaces }) => replaces);
  verdicts.set(revision, known.set(origin, verdict));
  return verdict;
}

/** Sets only what the spec has changed, so what an operator has set on this one member stays. */
export function changeInPlace(cluster: Cluster, group: GroupState, instance: Instance): StepFact {
  const { base, hash } = currentOf(group);
  const { spec, member } = instance;
  const was = sourceOf(group, instance)?.base ?? spec;
  const changed = IN_PLACE.filter((field) => !isSame(was[field], base[field]));
  const wanted: Partial<InstanceSpec> = Object.fromEntries(changed.map((field) => [field, base[field]]));
  const isDropped = (key: string): boolean => Object.hasOwn(was.labels, key) && !Object.hasOwn(base.labels, key);
  const kept = Object.entries(spec.labels).filter(([key]) => !isDropped(key));
  const set = Object.entries(base.labels).filter(([key, value]) => was.labels[key] !== value);
  const labels = Object.fromEntries([...kept, ...set]);
  // A migration may have taken its disks to local storage.
  const ha = wanted.ha && isAllShared(cluster, instance);
  const details = { spec: differences(spec, { ...wanted, labels, ha }) ?? {}, group: group.name };
  return sameStateStep('instance.changed', instance, { member: member && { ...member, hash } }, details);
}
