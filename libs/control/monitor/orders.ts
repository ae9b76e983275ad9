import { type Cluster, type Host, type Instance, PROTOCOL, rootDiskOf, type Run } from '#libs/domain';
import type { Orders, RunOrder, RunSpec } from '../protocol/orders';

// These keep the orders inside one message. What is left out follows as the host gets through the rest.
const SPEC_BUDGET_BYTES = 512 * 1024;
const MAX_PURGES = 1000;
const MAX_STRAYS = 500;

/** All that should be on a host. `strays` maps each run that must not be to its instance. */
export function ordersFor(cluster: Cluster, host: Host, strays: ReadonlyMap<string, string>): Orders {
  const { instances } = cluster.instances.on(host.name);
  const runs: RunOrder[] = [];
  let budget = SPEC_BUDGET_BYTES;
  for (const instance of instances.values()) {
    const { run } = instance;
    if (!run) continue;
    const order: RunOrder = { run: run.id, instance: instance.id, want: run.want };
    if (run.want === 'running' && run.reportedAfter === null && budget > 0) {
      const spec = specOf(instance, run);
      budget -= Buffer.byteLength(JSON.stringify(spec));
      if (budget > 0) order.spec = spec;
    }
    runs.push(order);
  }
  for (const [run, instance] of [...strays].slice(0, MAX_STRAYS)) {
    if (!instances.has(run)) runs.push({ run, instance, want: 'gone' });
  }
  return {
    protocol: PROTOCOL,
    generation: cluster.root.generation,
    position: cluster.position,
    heartbeatMs: cluster.settings.heartbeatMs,
    runs,
    purge: host.purge.slice(0, MAX_PURGES),
  };
}

function specOf(instance: Instance, { guarded }: Run): RunSpec {
  const { name, driver, cores, memoryMiB, imageDigest: digest, storage, forwards } = instance.spec;
  return {
    name,
    driver,
    cores,
    memoryMiB,
    ha: guarded,
    image: digest === null ? null : { digest, url: `/v1/blobs/${digest}` },
    disks: [{ id: rootDiskOf(instance), storage }],
    disksExist: instance.home !== null,
    forwards: [...forwards],
    userData: instance.secrets.userData,
  };
}
