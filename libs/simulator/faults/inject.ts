// Faults with a named victim. Seeds and failure stories both inject them through these, and each ends by itself after `ms`.
import { linkOf } from '../world/network';
import type { Program } from '../world/program';
import type { World } from '../world/world';

/** Postgres ends the session of a writer that has been silent this long. */
const LOCK_IDLE_MS = 10_000;

export function crash({ log, clock }: World, program: Program, ms: number): void {
  if (log.lockHolder === program.life) log.lockHolder = undefined;
  program.kill();
  clock.after(ms, () => program.start());
}

export function freeze({ log, clock }: World, program: Program, ms: number): void {
  const { life } = program;
  program.freeze(ms);
  if (ms <= LOCK_IDLE_MS) return;
  clock.after(LOCK_IDLE_MS, () => {
    if (log.lockHolder === life) log.lockHolder = undefined;
  });
}

export function cutFromNats({ network }: World, name: string, ms: number): void {
  network.mute.add(name, ms);
  network.deaf.add(name, ms);
}

/** The island's processes hear each other, and nobody else. */
export function split({ network, programs }: World, island: readonly string[], ms: number): void {
  for (const outside of [...programs.keys(), 'operator'].filter((name) => !island.includes(name))) {
    for (const inside of island) {
      network.cut.add(linkOf(inside, outside), ms);
      network.cut.add(linkOf(outside, inside), ms);
    }
  }
}

/** A longer outage may be a server that froze, of which a monitor learns only from its echoes. */
const LONGEST_RESTART_MS = 1000;

export function stopNats({ network, clock, programs }: World, ms: number): void {
  network.awayUntil = Math.max(network.awayUntil, clock.now + ms);
  if (ms > LONGEST_RESTART_MS) return;
  clock.after(ms, () => {
    for (const program of programs.values()) program.handle((life) => life.onReconnect?.());
  });
}

export function stopPostgres({ log, programs }: World, ms: number): void {
  for (const name of programs.keys()) log.away.add(name, ms);
}
