import { parseSizeMiB } from '#libs/notation';
import type { Capacity } from '#libs/simulator';
import { option, optionOr, required } from '../core/input/inputs';
import * as read from '../core/input/values';
import { sheet } from '../core/output/layout';
import type { Line } from '../core/output/text';
import { verb } from '../core/verb';

const grouped = (value: number): string => Math.round(value).toLocaleString('en');

const report = (result: Capacity, hosts: number): Line[] =>
  sheet({
    Period: `${grouped(result.seconds)} s`,
    Instances: `${grouped(result.instances)}, at most ${grouped(result.peakInstances)} at once`,
    'Never placed': grouped(result.unplaced),
    'Placed late': grouped(result.delayed),
    'Hosts in use': `at most ${grouped(result.peakHosts)} of ${grouped(hosts)}`,
    'Core-hours': grouped(result.coreSeconds / 3600),
    'GiB-hours': grouped(result.memoryMiBSeconds / 1024 / 3600),
  });

export const simulate = verb({
  name: 'simulate',
  summary: 'Play a trace of arrivals through the real scheduler, to plan capacity. It needs no cluster',
  inputs: {
    trace: required('--trace <file>', 'CSV with the columns vcpus, memory_mib, start_s and end_s', read.parsePath),
    hosts: optionOr('600', '--hosts <n>', 'How many hosts there are', read.parseAtLeast(1)),
    cores: optionOr('64', '--cores <n>', 'Cores of each host', read.parseAtLeast(1)),
    memoryMiB: optionOr('256G', '--memory <size>', 'Memory of each host', parseSizeMiB),
    placement: optionOr('spread', '--placement <strategy>', 'spread or pack', read.parseChoice(['spread', 'pack'])),
    untilSeconds: option('--until <seconds>', 'Where to stop; the latest end by default', read.parseAtLeast(1)),
  },
  examples: ['simulate --trace day.csv --hosts 600 --cores 64 --memory 256G --placement pack --until 86400'],
  async run(session, { trace, ...plan }) {
    const [{ readTrace }, { replayTrace }] = await Promise.all([import('./trace.js'), import('#libs/simulator')]);
    session.show(replayTrace(await readTrace(trace), plan), (result) => report(result, plan.hosts));
  },
});
