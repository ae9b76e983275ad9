// The TypeScript end of native/jail.c, which confines the programs that handle what a guest controls.
import { chmod } from 'node:fs/promises';
import { accountOf, Failure, type Logger, messageOf, requireProgram, type RunOptions, runProgram } from '#libs/runtime';
import { ensureHelper } from './native';
import { type Command, tiedToParent } from './command';

/** Says under which name a program is to open a file. */
export type PassFile = (path: string, access: 'read' | 'write' | 'create') => string;

/** Without `network`, a program can make no socket of any kind. */
export type Rights = Readonly<{ folder?: boolean; kvm?: boolean; network?: boolean; lowPorts?: boolean }>;

/** All that another process needs to use the same jail. It is plain JSON. */
export type JailSettings = Readonly<{
  program: string;
  account?: string | undefined;
  /** The kernel's version of Landlock, or 0. */
  landlock: number;
  borrowed: readonly string[];
}>;

type Limits = Pick<RunOptions, 'signal' | 'input' | 'onSpawn'> & Readonly<{ timeoutMs: number }>;

const FIRST_PASSED = 4;
const FILE_OPTIONS = { read: '-r', write: '-w', create: '-c' } as const;
const OWN_USER = 'drover-qemu';
/** The version of Landlock that can also keep a process from the sockets of its own user. */
const FULL_LANDLOCK = 9;

/**
 * Opens something in a run's folder to its QEMU, whichever user that has. The folder admits nobody else, and the agent
 * stays the owner.
 */
export const showToQemu = (path: string, kind: 'file' | 'folder' | 'socket'): Promise<void> =>
  chmod(path, { file: 0o644, folder: 0o755, socket: 0o666 }[kind]);

/** One command, with the files, sockets and taps that are passed to it. */
export class JailedCommand {
  private readonly passed: (readonly [option: string, name: string])[] = [];

  constructor(private readonly jail: JailSettings) {}

  readonly file: PassFile = (path, access) =>
    `/proc/self/fd/${this.pass(this.jail.borrowed.includes(path) ? '-R' : FILE_OPTIONS[access], path)}`;

  /** Gives the descriptor of a socket that listens in the process's folder. */
  readonly socket = (name: string): number => this.pass('-s', name);

  /** Makes a named pipe in the process's folder, which it opens by that name. */
  readonly pipe = (name: string): number => this.pass('-i', name);

  /** Has the process start with this library loaded. */
  readonly preload = (path: string): number => this.pass('-l', path);

  readonly tap = (name: string): number => this.pass('-t', name);

  /** Keeps a descriptor that whoever starts the command has open. Those come before all else that is passed. */
  readonly inherited = (name: string): number => this.pass('-e', name);

  command(program: string, args: readonly string[], { folder, kvm, network, lowPorts }: Rights = {}): Command {
    const user = this.jail.account ? ['-u', this.jail.account] : [];
    const rights = [folder ? '-f' : [], kvm ? '-k' : [], network ? '-n' : [], lowPorts ? '-p' : []].flat();
    return {
      program: this.jail.program,
      args: [...user, ...rights, ...this.passed.flat(), '--', requireProgram(program), ...args],
    };
  }

  /** Runs the program to its end. An error names it and its files, and not their descriptors. */
  async run(name: string, words: readonly string[], options: Rights & Limits): Promise<string> {
    const { timeoutMs, signal, input, onSpawn } = options;
    const { program, args } = tiedToParent(this.command(name, words, options));
    const fileOf = (path: string, number: string): string => this.passed[Number(number) - FIRST_PASSED]?.[1] ?? path;
    try {
      // The agent's environment may hold credentials.
      return await runProgram(program, args, { cwd: '/', env: {}, timeoutMs, signal, input, onSpawn });
    } catch (error) {
      const message = messageOf(error).replace(/^\S+ failed/, `${name} failed`);
      throw new Failure(message.replace(/\/proc\/self\/fd\/(\d+)/g, fileOf));
    }
  }

  private pass(option: string, name: string): number {
    return FIRST_PASSED + this.passed.push([option, name]) - 1;
  }
}

async function idsOf(user: string): Promise<string> {
  const { uid, gid } = await accountOf(user).catch(() => {
    throw new Failure(`QEMU cannot run as ${user}: this machine has no such user.`);
  });
  if (uid === 0 || gid === 0) throw new Failure(`QEMU cannot run as ${user}, whose user or group is root.`);
  return `${uid}:${gid}`;
}

async function idsToRunAs(user: string | undefined): Promise<string | undefined> {
  if (process.geteuid?.() === 0) return user ? idsOf(user) : idsOf(OWN_USER).catch(() => idsOf('nobody'));
  if (user) throw new Failure(`Only an agent that runs as root can run QEMU as ${user}.`);
  return undefined;
}

/** That of the kernel, or 0 if it has none. */
export const landlockVersion = async (): Promise<number> => Number(await runProgram(await ensureHelper('jail'), []));

export class Jail {
  constructor(readonly settings: JailSettings) {}

  /** Under root, programs run as `user`: by default `drover-qemu` if there is one, and otherwise `nobody`. */
  static async open(user: string | undefined, logger?: Logger): Promise<Jail> {
    const building = ensureHelper('jail').catch((error: unknown) => {
      throw new Failure(`Cannot build the program that confines QEMU: ${messageOf(error)}`);
    });
    const [program, account] = await Promise.all([building, idsToRunAs(user)]);
    const landlock = await landlockVersion();
    if (landlock === 0) {
      logger?.warn('this kernel has no Landlock, so a QEMU can reach all that its user can, other guests included');
    } else if (!account && landlock < FULL_LANDLOCK) {
      logger?.info({ landlock }, "QEMU has the agent's user, and this kernel cannot keep it from that user's sockets");
    }
    return new Jail({ program, account, landlock, borrowed: [] });
  }

  get landlock(): number {
    return this.settings.landlock;
  }

  /** The same jail, which only reads these files and never changes their modes: they are a user's own. */
  borrowing(paths: readonly string[]): Jail {
    return new Jail({ ...this.settings, borrowed: paths });
  }

  newCommand(): JailedCommand {
    return new JailedCommand(this.settings);
  }
}
