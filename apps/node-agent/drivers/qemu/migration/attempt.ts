/**
 * How far an attempt is. `whole` means that the guest is paused for good, and all of it is at the other end.
 * `usefulBytes` grows for as long as the attempt is getting anywhere.
 */
export type AttemptProgress = 'whole' | Readonly<{ fraction?: number; usefulBytes: number }>;

/**
 * One try at getting a guest out of its process. An object of this kind may be made for an attempt that an earlier
 * agent began. A `Failure` means that the attempt has failed; after any other error, the step is taken again.
 */
export interface Attempt {
  /** Any error fails the attempt. */
  begin(): Promise<void>;
  /** Looks, and changes nothing. `state` is QEMU's run state. */
  isWhole(state: string): Promise<boolean>;
  advance(): Promise<AttemptProgress>;
  /** Ends its connections. The stream is cancelled next. */
  cut(): Promise<void>;
  /** Removes what it made, once the stream is at rest. Says whether it has finished. */
  clear(): Promise<boolean>;
}

export const AGENT_RESTARTED = 'the agent of its host restarted';
