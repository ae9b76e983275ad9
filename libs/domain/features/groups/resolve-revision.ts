// Makes a revision of a blueprint, by looking up what it names and filling in the defaults.
import { DEFAULT_SPEC } from '#libs/instance-fields';
import { differences } from '../../basics/differences';
import { fingerprintOf } from '../../basics/fingerprint';
import { MAX_LABELS } from '../../basics/labels';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { bytesOf } from '../../basics/text';
import type { Cluster, Context } from '../../cluster';
import { checksOf, flavorOf, UNPREPARED } from '../../entities/group/flavor';
import type { HealthPolicy, Revision, UpdatePolicy } from '../../entities/group/revision';
import type { Blueprint } from '../../entities/group/spec';
import type { Membership } from '../../entities/instance/instance';
import { DEFAULT_NETWORK } from '../../entities/network/network';
import { type InstanceSpec, SERVICE_LABEL } from '../../values/instance-spec';
import { removedPin } from '../hosts/rehome';
import { checkSpec, ofTemplate, RESERVED_LABEL, resolveSpec } from '../instances/create';

const MAX_CHECKS = 8;
const MAX_USER_DATA_BYTES = 65_536;
const DEFAULT_ATTACHMENT_MIB = 1024;
const DEFAULT_GRACE_SECONDS = 20;

const isShellScript = (userData: string): boolean => /^\uFEFF?#![^\n]*[/ ](ba|da|a|k|z)?sh\b/.test(userData);

/** Tells a shell script which member runs it. Names and logical ids have no character that a shell would heed. */
export function withMemberVariables(userData: string | null, member: Membership): string | undefined {
  const { group, sequence, logicalId } = member;
  if (userData === null || !isShellScript(userData)) return userData ?? undefined;
  const variables = `export DROVER_GROUP=${group} DROVER_SEQUENCE=${sequence} DROVER_LOGICAL_ID=${logicalId ?? ''}`;
  return userData.replace(/\r?\n/, (lineEnd) => lineEnd + variables + lineEnd);
}

export const networksOf = ({ template: { nics = [{}] } }: Blueprint): string[] =>
  nics.map(({ network = DEFAULT_NETWORK }) => network);

export function revisionOf(
  cluster: Cluster,
  { project, number }: Readonly<{ project: string; number: number }>,
  blueprint: Blueprint,
  { now, actor }: Context,
): Revision | Refused {
  const { template } = blueprint;
  const flavor = flavorOf(blueprint.flavor);
  const userData = withInit(template.userData, flavor.prepare(UNPREPARED).init);
  if (typeof userData !== 'string' && userData !== null) return userData;
  const resolved = resolveSpec(cluster, {
    project,
    request: { ...template, name: '', userData: userData ?? undefined },
  });
  if (isRefused(resolved)) return ofTemplate(resolved);
  const { labels, attachments } = flavor.prepare({ ...UNPREPARED, labels: resolved.labels });
  const base = { ...resolved, labels, disks: attachments.reduce(withAttachment, resolved.disks) };
  const misfit = checkSpec(cluster, base);
  if (misfit) return ofTemplate(misfit);

  if (Object.hasOwn(labels, SERVICE_LABEL)) return refuse('invalid', `the tag ${RESERVED_LABEL}`, 'flavor');
  if (Object.keys(labels).length > MAX_LABELS)
    return refuse('invalid', `with its tags, a member would have over ${MAX_LABELS} labels`, 'flavor');
  const healthPolicy = resolveHealthPolicy(blueprint);
  if (healthPolicy && Math.max(healthPolicy.checks.length, healthPolicy.drains.length) > MAX_CHECKS)
    return refuse('invalid', `a member can have at most ${MAX_CHECKS} health checks, and as many drains`, 'flavor');

  const hash = hashOf({ base, blueprint, userData });
  const policy = policyOf(blueprint);
  const made = { number, createdAt: now, user: actor, restores: null };
  const pin = base.host === null ? {} : { pinnedAt: cluster.position };
  return { ...made, blueprint, hash, base, ...pin, userData, care: healthPolicy, policy };
}

/** Defaults are left out, so that a field which a later release adds changes no hash. */
export function hashOf({ base, blueprint, userData }: Pick<Revision, 'base' | 'blueprint' | 'userData'>): string {
  const { checks, drains } = flavorOf(blueprint.flavor);
  return fingerprintOf([differences(DEFAULT_SPEC, base), blueprint.template.nics, userData, checks, drains]);
}

export const removedPinOf = (cluster: Cluster, groupId: string, { base, pinnedAt }: Revision): string | null =>
  removedPin(cluster, base.host, pinnedAt ?? cluster.groups.get(groupId)?.serial ?? cluster.position);

const withAttachment = (disks: InstanceSpec['disks'], name: string): InstanceSpec['disks'] =>
  disks.some((disk) => disk.name.toLowerCase() === name.toLowerCase())
    ? disks
    : [...disks, { name, sizeMiB: DEFAULT_ATTACHMENT_MIB }];

function withInit(userData: string | undefined, init: readonly string[]): string | null | Refused {
  if (init.length === 0) return userData ?? null;
  if (userData !== undefined && !isShellScript(userData)) {
    const detail = "must be a shell script that starts with #!, to take the flavor's init lines";
    return refuse('invalid', detail, 'template.userData');
  }
  const script = [userData?.trimEnd() ?? '#!/bin/sh', ...init, ''].join('\n');
  return bytesOf(script) > MAX_USER_DATA_BYTES
    ? refuse('too-large', `with its init lines, the user data would be over ${MAX_USER_DATA_BYTES} bytes`, 'flavor')
    : script;
}

function resolveHealthPolicy({ flavor: spec, health = {} }: Blueprint): HealthPolicy | null {
  const { checks, drains } = flavorOf(spec);
  const { intervalSeconds = 2, timeoutSeconds = 5, startSeconds = 300, graceSeconds = DEFAULT_GRACE_SECONDS } = health;
  const healthPolicy = {
    checks: [...checksOf(health), ...checks],
    intervalMs: Math.round(intervalSeconds * 1000),
    timeoutMs: Math.round(timeoutSeconds * 1000),
    startMs: Math.round(startSeconds * 1000),
    graceMs: Math.round(graceSeconds * 1000),
    drains,
  };
  return healthPolicy.checks.length + drains.length === 0 ? null : { id: fingerprintOf(healthPolicy), ...healthPolicy };
}

function policyOf({ update = {}, health = {}, maxParallel }: Blueprint): UpdatePolicy {
  const { maxSurge = 0, maxUnavailable = maxSurge > 0 ? 0 : 1, onFailure = 'rollback', timeoutSeconds = 300 } = update;
  return {
    maxUnavailable,
    maxSurge,
    onFailure,
    timeoutMs: Math.round(timeoutSeconds * 1000),
    graceMs: Math.round((health.graceSeconds ?? DEFAULT_GRACE_SECONDS) * 1000),
    last: update.last ?? null,
    never: update.never ?? null,
    maxParallel: maxParallel ?? null,
  };
}
