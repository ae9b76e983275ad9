// What an instance is first built from. It can change for as long as no host has been asked to build it.
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster, Context } from '../../cluster';
import type { Instance } from '../../entities/instance/instance';
import type { InstanceRequest, InstanceSpec } from '../../values/instance-spec';
import { needsTakenOver } from '../../values/machine-defaults';
import { SHARED_POOL } from '../../values/stored-file';
import { findDiskImage } from '../images/manage';
import { isNeverPlaced } from '../volumes/disks';
import { findPool } from '../volumes/find';
import { changedCdroms, checkBlankRoot } from './cdroms';
import { bootedFrom, checkSeed, needsSeed } from './create';

type Asked = Omit<InstanceRequest, 'name' | 'count' | 'labels' | 'hostLabels' | 'hints'>;

type Origins = Partial<InstanceSpec>;

/** Those of these fields that are asked for, and what follows from them as it would at a creation. */
export function originsOf(cluster: Cluster, instance: Instance, asked: Asked, context: Context): Origins | Refused {
  const image = imageOf(cluster, instance, asked);
  if (isRefused(image)) return image;
  const needsShared = asked.ha && isNeverPlaced(cluster, instance) && !cluster.pools.isShared(instance.spec.storage);
  const { driver = instance.spec.driver, storage: ref = needsShared ? SHARED_POOL : undefined } = asked;
  const pool = ref === undefined ? undefined : findPool(cluster, ref, 'storage');
  if (pool && isRefused(pool)) return pool;
  const storage = pool?.name;
  const { imageDigest } = { ...instance.spec, ...image };
  const isNewKind = driver !== instance.spec.driver || imageDigest !== instance.spec.imageDigest;
  const cdroms = asked.cdroms ? changedCdroms(cluster, instance, asked.cdroms, context) : instance.spec.cdroms;
  if (isRefused(cdroms)) return cdroms;
  const isBlank = isNewKind && driver !== 'sim' && imageDigest === null;
  const refusal =
    checkSeed(asked, asked.cloudInit) ??
    (isBlank ? checkBlankRoot({ cdroms, diskMiB: asked.diskMiB ?? instance.spec.diskMiB }) : null);
  if (refusal) return refusal;
  const isSeeded = isNeverPlaced(cluster, instance) && (needsSeed(asked) || (isNewKind && imageDigest !== null));
  const media = { cdroms, ...(isSeeded && { cloudInit: asked.cloudInit ?? true }) };
  const sshKeys = asked.sshKeys?.map((key) => key.trim());
  return {
    ...image,
    ...media,
    driver,
    ...(storage && { storage }),
    ...(sshKeys && { sshKeys }),
  };
}

function imageOf(cluster: Cluster, instance: Instance, asked: Asked): Origins | Refused {
  const { project, spec } = instance;
  if (asked.image === undefined || (asked.image === spec.image && !isNeverPlaced(cluster, instance))) return {};
  if (spec.image === null && spec.imageDigest !== null)
    return asked.image === null ? {} : refuse('invalid', 'its root disk was imported, and would be lost', 'image');
  if (asked.image === null) return { image: null, imageDigest: null, variablesDigest: null };
  const image = findDiskImage(cluster, { project, image: asked.image }, 'image');
  if (isRefused(image)) return image;
  // What it took from its old image, it takes from the new one.
  const old = [...cluster.images.values()].find(({ digest }) => digest === spec.imageDigest);
  const keptMiB = spec.diskMiB === old?.virtualMiB ? 0 : (spec.diskMiB ?? 0);
  const diskMiB = asked.diskMiB ?? Math.max(keptMiB, image.virtualMiB);
  const { firmware = spec.firmware === (old?.firmware ?? 'bios') ? image.firmware : spec.firmware } = asked;
  const booted = bootedFrom(image, diskMiB, firmware);
  return isRefused(booted) ? booted : { ...needsTakenOver(spec, asked, old, image), ...booted };
}
