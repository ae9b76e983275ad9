// What the user is told of a failure: the cause in one line, and what to do next in another.
import { ApiError, UnreachableError } from '#libs/client';
import { routes } from '#libs/contract';
import type { ReasonData } from '#libs/domain';
import { UsageError } from '#libs/notation';
import { Failure, messageOf } from '#libs/runtime';
import type { Connection } from './connection';
import type { VerbDescription } from './verb-description';

const FAILED = 1;
export const WRONG_USAGE = 2;

export class AdvisedFailure extends Failure {
  readonly advice: readonly string[];

  constructor(message: string, ...advice: readonly string[]) {
    super(message);
    this.advice = advice;
  }
}

export type ErrorReport = Readonly<{ status: number; message: string; advice: readonly string[] }>;

type Subject = Pick<VerbDescription, 'inputs' | 'route' | 'examples'>;

const MAYBE_DONE = 'The change may have been made: look before you repeat it.';

function failed(message: string, advice?: string): ErrorReport {
  return { status: FAILED, message, advice: advice === undefined ? [] : [advice] };
}

export function describeError(error: unknown, verb: Subject, connection?: Connection): ErrorReport {
  if (error instanceof UsageError) {
    const [flag = ''] = /--[\w-]+/.exec(error.message) ?? [];
    const example = verb.examples.find((each) => each.includes(flag)) ?? verb.examples[0];
    const advice = example === undefined ? [] : [`For example: drover ${example}`];
    return { status: WRONG_USAGE, message: error.message, advice };
  }
  if (error instanceof ApiError) return failed(inFlags(error, verb), adviceOnRefusal(error, verb, connection));
  if (error instanceof UnreachableError)
    return failed(error.message, error.sent && changes(verb) ? MAYBE_DONE : adviceOnUnreachable(error, connection));
  if (error instanceof AdvisedFailure) return { status: FAILED, message: error.message, advice: error.advice };
  if (error instanceof Failure) return failed(error.message);
  // Anything else is a bug, and its report needs the trace.
  const trace = error instanceof Error ? (error.stack ?? '').split('\n').filter((line) => /^\s+at /.test(line)) : [];
  return { status: FAILED, message: messageOf(error), advice: trace };
}

const changes = ({ route }: Subject): boolean => route !== undefined && route.method !== 'GET';

/** A refusal starts with the JSON field at fault, but the user typed a flag. */
function inFlags({ detail, field }: ApiError, { inputs }: Subject): string {
  const label = inputs[field?.replace(/^template\./, '').split(/[.[]/)[0] ?? '']?.label;
  return label && field && detail.startsWith(`${field}: `) ? label + detail.slice(field.length) : detail;
}

function adviceOnUnreachable({ url, reasonCode }: UnreachableError, connection?: Connection): string {
  const source = connection ? ` The address is from ${connection.urlFrom}.` : '';
  if (reasonCode === 'untrusted-certificate')
    return `Give the cluster's ca.pem to \`drover login --ca\`, or name it in DROVER_CA_FILE.${source}`;
  if (reasonCode === 'bad-certificate') return `Check the address, and the certificate that is served there.${source}`;
  if (reasonCode === 'no-tls') return `If the cluster has no TLS, its address starts with http://.${source}`;
  if (reasonCode === 'connection-lost' && url.startsWith('http:'))
    return `Is the cluster running? If it has TLS, its address starts with https://.${source}`;
  return `Is the cluster running?${source}`;
}

function adviceOnRefusal(error: ApiError, verb: Subject, connection?: Connection): string | undefined {
  const { code, reason, field } = error;
  if (code === 'unauthenticated' && connection)
    return `Check the token in ${connection.tokenFrom}. It may have expired or been revoked, or its user disabled.`;
  if (code === 'unavailable') return changes(verb) ? MAYBE_DONE : 'Try again in a moment.';
  if (code === 'in-use' && verb.route === routes.removeHost) return 'If it is off for good, pass --force.';
  if (code === 'in-use' && verb.route === routes.deleteStore && /\bforce\b/.test(error.detail))
    return 'To do that, pass --force.';
  if (verb.route === routes.createStore && /\bkey is wrong\b/.test(error.detail))
    return 'A repository is there already. Give its password with --key-file, or choose another --url.';
  return reason && adviceOnReason(reason, field);
}

const NOUNS_OF_KINDS: Readonly<Record<string, string>> = { 'trash entry': 'trash', 'backup plan': 'backup-plan' };

function adviceOnReason(reason: ReasonData, field?: string): string | undefined {
  switch (reason.code) {
    case 'not-found':
      return `See what there is with \`drover ${NOUNS_OF_KINDS[reason.kind] ?? reason.kind} list\`.`;
    case 'snapshot-not-found':
      return `See what there is with \`drover snapshot list ${reason.instance}\`.`;
    case 'protected':
      return `Run \`drover ${reason.isVolume ? 'volume' : 'instance'} set ${reason.instance} --no-protected\` first.`;
    case 'wrong-state':
      return adviceOnState(reason);
    case 'volume-busy':
    case 'being-restored':
      return 'See what is under way with `drover job list`.';
    case 'pinned':
      return 'Pass --to HOST.';
    case 'image-needed':
      return field === 'image'
        ? 'See the images with `drover image list`. To install from an ISO, pass --cdrom.'
        : undefined;
    case 'over-quota':
      return `${reason.unit === 'backups' ? 'Delete a backup' : 'Destroy something'}, or have an admin raise the quota with \`drover project set ${reason.project}\`.`;
    case 'over-limit':
      return `An admin can raise it with \`drover settings set ${reason.setting}=VALUE\`.`;
    default:
      return undefined;
  }
}

function adviceOnState(reason: Extract<ReasonData, { code: 'wrong-state' }>): string | undefined {
  const { instance, state, needed, error } = reason;
  const only = needed.length === 1 ? needed[0] : undefined;
  const command = (verb: string): string => `\`drover instance ${verb} ${instance}\``;
  // Its host paused it, and the refusal says why.
  if (error !== null) return undefined;
  if (state === 'suspended') return `Carry on from its saved memory with ${command('resume')}.`;
  if (state === 'stopped' || state === 'held')
    return needed.includes('running') ? `Start it with ${command('start')}.` : undefined;
  if (state === 'paused' && needed.includes('running')) return `Let it go on with ${command('unpause')}.`;
  if ((state === 'running' || state === 'paused') && only === 'stopped') return `Run ${command('stop')} first.`;
  return undefined;
}
