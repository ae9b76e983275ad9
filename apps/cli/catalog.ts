import { context, login, logout } from './access/login';
import { project } from './access/project';
import { token, whoAmI } from './access/token';
import { user } from './access/user';
import { usage } from './accounting';
import { admin } from './admin';
import { backup } from './backups';
import { backupPlan } from './backups/plans';
import { store } from './backups/stores';
import { metrics } from './cluster/metrics';
import { settings } from './cluster/settings';
import { cluster, status } from './cluster/status';
import type { Noun, Verb } from './core/verb';
import { dashboard } from './dashboard';
import { doctor } from './doctor';
import { events, eventTypes } from './events';
import { diff } from './events/diff';
import { group } from './groups';
import { host } from './hosts';
import { image } from './images';
import { instance } from './instances';
import { snapshot } from './instances/snapshot';
import { job } from './jobs';
import { agent, down, join, serve, setup, up } from './launch';
import { init } from './launch/init';
import { network } from './networks';
import { pool } from './pools';
import { JUJU_VERBS, service } from './services';
import { charm } from './services/charm';
import { deploy } from './services/deploy';
import { expose, unexpose } from './services/exposure';
import { relate, relation } from './services/relation';
import { unit } from './services/unit';
import { simulate } from './simulator';
import { trash } from './trash';
import { volume } from './volumes';

/** Every command, under its heading in `drover --help`. */
export const CATALOG: Readonly<Record<string, readonly (Noun | Verb)[]>> = {
  'Use a cluster:': [
    status,
    dashboard,
    instance,
    group,
    volume,
    snapshot,
    trash,
    job,
    image,
    pool,
    network,
    host,
    events,
    eventTypes,
    usage,
    diff,
    settings,
    cluster,
  ],
  'Back up and restore:': [backup, backupPlan, store],
  'Share a cluster:': [project, user, token, login, logout, context, whoAmI],
  'Deploy services:': [deploy, relate, expose, unexpose, service, unit, relation, charm],
  "Juju's names for those commands:": JUJU_VERBS,
  'Run a cluster:': [up, down, join, agent, init, serve, setup, doctor, metrics, admin],
  'Plan a cluster:': [simulate],
};

export const COMMANDS: readonly (Noun | Verb)[] = Object.values(CATALOG).flat();

export const NOUNS: readonly Noun[] = COMMANDS.filter((entry) => 'verbs' in entry);
