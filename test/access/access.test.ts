// Teams that share a cluster. The parts share one too, and each makes projects of its own.
import { commandLine } from './command-line';
import { hosts } from './hosts';
import { isolation } from './isolation';
import { privilege } from './privilege';
import { quotas } from './quotas';
import { roles } from './roles';
import { tokens } from './tokens';
import { sharedCluster } from '../support/cluster';

const cluster = sharedCluster(['--sim-hosts', '2']);

describe('roles', () => roles(cluster));
describe('isolation', () => isolation(cluster));
describe('privilege', () => privilege(cluster));
describe('tokens', () => tokens(cluster));
describe('quotas', () => quotas(cluster));
describe('the command line', () => commandLine(cluster));
describe('hosts', () => hosts(cluster));
