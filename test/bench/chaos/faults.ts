import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { seconds } from '../report';
import type { Load } from './load';
import { awaited, type Member } from './member';
import type { Site } from './site';

export type Way = 'kill' | 'freeze';

/** `run` causes the fault, repairs it, and says what it measured. */
export type Fault = Readonly<{ name: string; run: () => Promise<string> }>;

const TAKEOVER_TARGET_MS = { kill: 3000, freeze: 15_000 };

/** Long enough for a host that is not heard meanwhile to be marked. */
const PAST_HOST_TIMEOUT_MS = DEFAULT_SETTINGS.hostTimeoutMs + 3000;
/** The old primary is awake for this long beside the new one. */
const TWO_PRIMARIES_MS = 1500;

const lastTermOf = ({ output }: Member): number =>
  Number([...output.matchAll(/"position":(\d+),"msg":"leading"/g)].at(-1)?.[1] ?? 0);

async function hit(member: Member, way: Way): Promise<void> {
  if (way === 'kill') await member.kill();
  else member.freeze();
}

async function mend(member: Member, way: Way, readyText: string): Promise<void> {
  if (way === 'kill') member.start();
  else member.thaw();
  await member.prints(readyText);
}

async function timed(work: Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work;
  return performance.now() - began;
}

export class FaultInjector {
  constructor(
    private readonly site: Site,
    private readonly load: Load,
  ) {}

  leader(way: Way): Fault {
    const run = async (): Promise<string> => {
      const { managers } = this.site;
      const leader = managers.reduce((a, b) => (lastTermOf(a) > lastTermOf(b) ? a : b));
      const term = lastTermOf(leader);
      const hasHeir = (): boolean => managers.some((each) => each !== leader && lastTermOf(each) > term);
      const [takeoverMs, served] = await Promise.all([
        timed(awaited('a takeover', hasHeir)),
        hit(leader, way).then(() => this.served()),
      ]);
      await mend(leader, way, '"ready"');
      const targetMs = TAKEOVER_TARGET_MS[way];
      const verdict = `${takeoverMs < targetMs ? 'under' : 'OVER'} ${seconds(targetMs)} s`;
      return `takeover in ${seconds(takeoverMs, 2)} s (${verdict}), ${served}`;
    };
    return { name: `${way} the leading cluster-manager`, run };
  }

  service(member: Member, way: Way, awayMs = PAST_HOST_TIMEOUT_MS): Fault {
    return { name: `${way} ${member.name}`, run: () => this.outlast(member, way, awayMs, '"ready"') };
  }

  nats(member: Member, way: Way): Fault {
    const run = (): Promise<string> => this.outlast(member, way, PAST_HOST_TIMEOUT_MS, 'Server is ready');
    return { name: `${way} ${member.name}`, run };
  }

  /** Nothing can be committed until it is back. */
  standby(way: Way): Fault {
    const run = async (): Promise<string> => {
      const { postgres } = this.site;
      await hit(postgres.standby.member, way);
      await sleep(PAST_HOST_TIMEOUT_MS);
      await mend(postgres.standby.member, way, 'started streaming');
      const [served] = await Promise.all([this.served(), postgres.inStep()]);
      return `once it was back, ${served}`;
    };
    return { name: `${way} the Postgres standby`, run };
  }

  primary(way: Way): Fault {
    const run = async (): Promise<string> => {
      const { postgres } = this.site;
      const { member } = postgres.primary;
      await hit(member, way);
      const [served] = await Promise.all([this.served(), postgres.promote()]);
      if (way === 'freeze') {
        member.thaw();
        await Promise.all([sleep(TWO_PRIMARIES_MS), this.load.served(2)]);
      }
      await postgres.makeStandby();
      return served;
    };
    return { name: `${way} the Postgres primary, and promote its standby`, run };
  }

  private async outlast(member: Member, way: Way, awayMs: number, readyText: string): Promise<string> {
    await hit(member, way);
    const [served] = await Promise.all([this.served(), sleep(awayMs)]);
    await mend(member, way, readyText);
    return served;
  }

  private async served(): Promise<string> {
    return `a command was acknowledged after ${seconds(await timed(this.load.served()), 2)} s`;
  }
}

export function fullRound(site: Site, faults: FaultInjector): Fault[] {
  // Freezes come before kills, while each host is still on the NATS server that it began with.
  return (['freeze', 'kill'] as const).flatMap((way) => [
    ...site.nats.map((member) => faults.nats(member, way)),
    ...site.managers.map(() => faults.leader(way)),
    ...site.services.map((member) => faults.service(member, way)),
    faults.standby(way),
    faults.primary(way),
  ]);
}

export const shortRound = (site: Site, faults: FaultInjector): Fault[] => [
  ...site.nats.slice(0, 1).map((member) => faults.nats(member, 'freeze')),
  faults.leader('kill'),
  ...site.services.slice(0, 1).map((member) => faults.service(member, 'kill', 0)),
  faults.primary('freeze'),
  faults.leader('freeze'),
];
