import type { Check } from '#libs/domain';
import { Failure } from '#libs/runtime';
import type { RunFolder } from '../runs/run-folder';
import { ConsoleInput } from './console-input';
import { GuestAgent } from './guest-agent';
import { checkPort, type PortRoute } from './port-check';

/** What the channel needs of the guest's network. */
type Network = Readonly<{
  leases(): Promise<string[]>;
  withPort(port: number, work: (route: PortRoute) => Promise<void>): Promise<void>;
}>;

/** The host's ways into one guest: its agent, its console's keyboard, and its ports. */
export class GuestChannel {
  readonly agent = new GuestAgent(this.folder.path);
  readonly console = new ConsoleInput(this.folder);

  constructor(
    private readonly folder: RunFolder,
    private readonly network: Network,
  ) {}

  /** Those that its agent names or, if it has never answered, those that the guest was given. */
  async addresses(timeoutMs: number): Promise<{ addresses: string[]; agentStarted: boolean }> {
    try {
      return { addresses: await this.agent.addresses(timeoutMs), agentStarted: true };
    } catch (error) {
      // An agent that has fallen silent is an error to show, not a reason to replace what it said.
      const addresses = this.agent.hasAnswered ? [] : await this.network.leases();
      if (addresses.length === 0) throw error;
      return { addresses, agentStarted: false };
    }
  }

  async check(check: Check, timeoutMs: number): Promise<void> {
    if (check.kind !== 'exec') return this.network.withPort(check.port, (route) => checkPort(check, route, timeoutMs));
    const { exitCode } = await this.agent.exec(check.command, timeoutMs);
    if (exitCode !== 0) throw new Failure(`the command exited ${exitCode}`);
  }

  /** Fails every call to its agent, present and future, with this reason. */
  close(reason: string): void {
    this.console.close();
    this.agent.close(reason);
  }
}
