import type { Cluster } from '../../cluster/cluster';
import type { RunReport } from '../../values/run-report';

export type Observation = Readonly<{ cluster: Cluster; report: RunReport; now: number }>;
