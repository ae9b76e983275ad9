// What a host and the monitors tell each other through shared storage, when NATS may be of no use.
import { z } from 'zod';
import type { Settings } from '#libs/domain';

/** The host's half of its slot. The monitors' half is the mark: the highest epoch in which it may renew no more. */
export const pulseSchema = z.object({
  /** It differs in each pulse. */
  counter: z.number(),
  agentAlive: z.boolean(),
  /** The highest mark that it has found and then ended all its leased guests for, or 0. */
  surrendered: z.int().nonnegative(),
});

export type Pulse = z.infer<typeof pulseSchema>;

/** How often a host with leased guests reads its slot and writes its pulse. */
export const pulsePeriodMs = (leaseMs: number): number => Math.min(leaseMs / 6, 1000);

/** By this long after an agent's last heartbeat, its host's pulse says so if the agent is away. */
export const pulseLagMs = ({ heartbeatMs, leaseMs }: Pick<Settings, 'heartbeatMs' | 'leaseMs'>): number =>
  2 * heartbeatMs + 2 * pulsePeriodMs(leaseMs);

/** A pulse that has not changed for this long has stopped. */
export const PULSE_STALL_MS = 3000;
