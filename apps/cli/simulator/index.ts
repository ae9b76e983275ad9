import { parseSizeMiB } from '#libs/notation';
import type { Capacity } from '#libs/simulator';
import { verb } from '../core';
import { option, optionOr, required } from '../core/input';
import * as read from '../core/input/values';
import { type Line, sheet } from '../core/output';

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
  summary: 'Find out how many hosts a workload needs',
  details: 'It plays a CSV list of VMs through the real scheduler. It needs no cluster.',
  inputs: {
    trace: required('--trace <file>', 'CSV file with the columns vcpus, memory_mib, start_s and end_s', read.parsePath),
    hosts: optionOr('600', '--hosts <n>', 'Number of hosts', read.parseAtLeast(1)),
    cores: optionOr('64', '--cores <n>', 'Cores of each host', read.parseAtLeast(1)),
    memoryMiB: optionOr('256G', '--memory <size>', 'Memory of each host', parseSizeMiB),
    placement: optionOr(
      'spread',
      '--placement <strategy>',
      'How to choose hosts: spread or pack',
      read.parseChoice(['spread', 'pack']),
    ),
    untilSeconds: option('--until <seconds>', 'Stop at this second (default: the last end_s)', read.parseAtLeast(1)),
  },
  examples: ['simulate --trace day.csv --hosts 600 --cores 64 --memory 256G --placement pack --until 86400'],
  async run(session, { trace, ...plan }) {
    const [{ readTrace }, { replayTrace }] = await Promise.all([import('./trace.js'), import('#libs/simulator')]);
    session.show(replayTrace(await readTrace(trace), plan), (result) => report(result, plan.hosts));
  },
});
