import type { InstanceView } from '#libs/contract';
import type { Instance } from '#libs/domain';
import { isoTime } from './plain';

export function instanceView(instance: Instance, reason: string | null, stale: boolean): InstanceView {
  const { spec, run } = instance;
  const forwards = run?.forwards.length ? run.forwards : spec.forwards.map((each) => ({ ...each, hostAddress: null }));
  return {
    id: instance.id,
    name: spec.name,
    project: instance.project,
    user: instance.user,
    state: instance.state,
    reason,
    host: run?.host ?? null,
    run: run?.id ?? null,
    stale,
    addresses: run?.addresses ?? [],
    group: null,
    createdAt: isoTime(instance.createdAt),
    cores: spec.cores,
    memoryMiB: spec.memoryMiB,
    driver: spec.driver,
    image: spec.image,
    imageDigest: spec.imageDigest,
    storage: spec.storage,
    diskHost: spec.storage === 'local' && instance.state !== 'destroyed' ? instance.home : null,
    pinnedHost: spec.host,
    forwards,
    priority: spec.priority,
    ha: spec.ha,
    autostart: spec.autostart,
    retryBroken: spec.retryBroken,
    protected: spec.protected,
    anyCpu: spec.anyCpu,
    role: spec.role,
    hostLabels: spec.hostLabels,
    apart: spec.apart,
    labels: spec.labels,
    hints: spec.hints,
  };
}
