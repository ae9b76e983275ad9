// Teams that share a cluster. The parts share one too, and each makes projects of its own.
import { commandLine } from './access/command-line';
import { hosts } from './access/hosts';
import { isolation } from './access/isolation';
import { privilege } from './access/privilege';
import { quotas } from './access/quotas';
import { roles } from './access/roles';
import { tokens } from './access/tokens';
import { sharedCluster } from './support/cluster';

const cluster = sharedCluster(['--sim-hosts', '2']);

describe('roles', () => roles(cluster));
describe('isolation', () => isolation(cluster));
describe('privilege', () => privilege(cluster));
describe('tokens', () => tokens(cluster));
describe('quotas', () => quotas(cluster));
describe('the command line', () => commandLine(cluster));
describe('hosts', () => hosts(cluster));
