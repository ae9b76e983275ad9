import { context, login, logout } from './access/login';
import { project } from './access/project';
import { token, whoAmI } from './access/token';
import { user } from './access/user';
import { admin } from './admin';
import { doctor } from './doctor';
import { group } from './group';
import { instance } from './instance';
import { cluster, status } from './nouns/cluster';
import { dashboard } from './nouns/dashboard';
import { events, eventTypes } from './nouns/events';
import { host } from './nouns/host';
import { image } from './nouns/image';
import { init } from './nouns/init';
import { agent, down, serve, setup, up } from './nouns/launch';
import { metrics } from './nouns/metrics';
import { network } from './nouns/network';
import { settings } from './nouns/settings';
import { simulate } from './nouns/simulate';
import { snapshot } from './nouns/snapshot';
import { diff } from './past/diff';
import { JUJU_VERBS, service } from './service';
import { charm } from './service/charm';
import { deploy } from './service/deploy';
import { expose, unexpose } from './service/exposure';
import { relate, relation } from './service/relation';
import { unit } from './service/unit';
import { usage } from './usage';
import type { Noun, Verb } from './verb';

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
