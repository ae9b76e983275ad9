import { context, login, logout } from './access/login';
import { project } from './access/project';
import { token, whoAmI } from './access/token';
import { user } from './access/user';
import { admin } from './admin';
import { doctor } from './doctor';
import { group } from './groups';
import { instance } from './instances';
import { cluster, status } from './cluster/status';
import { dashboard } from './dashboard';
import { events, eventTypes } from './events';
import { host } from './hosts';
import { image } from './images';
import { init } from './launch/init';
import { agent, down, serve, setup, up } from './launch';
import { metrics } from './cluster/metrics';
import { network } from './networks';
import { settings } from './cluster/settings';
import { simulate } from './simulator';
import { snapshot } from './instances/snapshot';
import { diff } from './events/diff';
import { JUJU_VERBS, service } from './services';
import { charm } from './services/charm';
import { deploy } from './services/deploy';
import { expose, unexpose } from './services/exposure';
import { relate, relation } from './services/relation';
import { unit } from './services/unit';
import { usage } from './accounting';
import type { Noun, Verb } from './core/verb';

/** Every command, under its heading in `drover --help`. */
export const CATALOG: Readonly<Record<string, readonly (Noun | Verb)[]>> = {
  'Use a cluster:': [
    status,
    dashboard,
    instance,
    group,
    snapshot,
    image,
    network,
    host,
    events,
    eventTypes,
    usage,
    diff,
    settings,
    cluster,
  ],
  'Share a cluster:': [project, user, token, login, logout, context, whoAmI],
  'Deploy services:': [deploy, relate, expose, unexpose, service, unit, relation, charm],
  "The same, by Juju's names:": JUJU_VERBS,
  'Run a cluster:': [up, down, agent, init, serve, setup, doctor, metrics, admin],
  'Plan a cluster:': [simulate],
};

export const COMMANDS: readonly (Noun | Verb)[] = Object.values(CATALOG).flat();

export const NOUNS: readonly Noun[] = COMMANDS.filter((entry) => 'verbs' in entry);
