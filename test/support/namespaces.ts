// Machines made of network namespaces. They reach each other and what is relayed to them, and nothing else; this
// machine's own interfaces and rules are never touched. It takes root, or sudo with no password.
import { randomBytes } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { connect, type NetConnectOpts, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually } from './eventually';
import { once } from './limit';
import { Program } from './program';

const AS_ROOT = process.getuid!() === 0 ? [] : ['sudo', '-n'];

/** Listens as its first argument says, and passes each connection on as its second says. */
const RELAY = `
  const net = require('node:net');
  const [from, to] = process.argv.slice(1).map((text) => JSON.parse(text));
  net.createServer({ noDelay: true }, (near) => {
    const far = net.connect({ ...to, noDelay: true });
    near.on('error', () => far.destroy()).pipe(far).on('error', () => near.destroy()).pipe(near);
  }).listen({ ...from, writableAll: 'path' in from }, () => console.log('listening'));`;

const relay = (from: object, to: NetConnectOpts): string[] => [
  ...[process.execPath, '-e', RELAY],
  ...[JSON.stringify(from), JSON.stringify(to)],
];

async function outputOf(program: Program): Promise<string> {
  const { status, stdout, stderr } = await program.ended;
  if (status !== 0) throw new Error(`${program.child.spawnargs.join(' ')} failed: ${stderr}`);
  return stdout;
}

const asRoot = (...command: string[]): Promise<string> => outputOf(new Program([...AS_ROOT, ...command]));

export class Namespace {
  constructor(
    readonly name: string,
    private readonly lab: Lab,
  ) {}

  /** Starts a program in it, as root. It ends with the lab at the latest. */
  spawn(command: readonly string[]): Program {
    return new Program([...AS_ROOT, 'ip', 'netns', 'exec', this.name, ...command]);
  }

  /** The output of a program that has to succeed. */
  run(...command: string[]): Promise<string> {
    return outputOf(this.spawn(command));
  }

  /** Runs `ip` commands, such as `link set eth0 down`. */
  async ip(...commands: string[]): Promise<void> {
    for (const command of commands) await this.run('ip', ...command.split(' '));
  }

  /** Joins it to another by a cable. Setting either end down cuts the link. */
  async wire(ownEnd: string, other: Namespace, otherEnd: string): Promise<void> {
    await this.ip(`link add ${ownEnd} up type veth peer name ${otherEnd} netns ${other.name}`);
    await other.ip(`link set ${otherEnd} up`);
  }

  /** Makes a port of the test's own loopback answer on this one's too. Gives a function that ends that. */
  async relayIn(port: number): Promise<() => Promise<unknown>> {
    const [path, loopback] = [this.lab.socketPath(), { host: '127.0.0.1', port }];
    const outer = this.lab.keep(new Program(relay({ path }, loopback)));
    await Promise.all([outer.prints(/listening/), this.spawn(relay(loopback, { path })).prints(/listening/)]);
    return () => outer.stop();
  }

  /** A TCP connection made from inside it. If that fails or breaks, the socket closes. */
  async connect(host: string, port: number): Promise<Socket> {
    const path = this.lab.socketPath();
    await this.spawn(relay({ path }, { host, port })).prints(/listening/);
    const socket = connect(path).on('error', () => undefined);
    await once(socket, 'connect');
    return socket;
  }

  async links(): Promise<string[]> {
    return JSON.parse(await this.run('ip', '-json', 'link')).map(({ ifname }: { ifname: string }) => ifname);
  }

  rules(): Promise<string> {
    return this.run('nft', 'list', 'ruleset');
  }

  /** Kills all that runs in it, as a power cut would. */
  async killAll(): Promise<void> {
    await eventually(async () => {
      const pids = (await asRoot('ip', 'netns', 'pids', this.name)).split('\n').filter(Boolean);
      if (pids.length === 0) return;
      await asRoot('sh', '-c', 'kill -KILL "$@"', 'sh', ...pids);
      throw new Error(`Processes remain in ${this.name}: ${pids.join(' ')}`);
    });
  }
}

/** A test's namespaces, and a folder that they share. */
export class Lab {
  readonly dir = mkdtempSync(join(tmpdir(), 'drover-lab-'));
  private readonly prefix = `drover-${randomBytes(4).toString('hex')}`;
  private readonly namespaces: Namespace[] = [];
  private readonly programs: Program[] = [];
  private sockets = 0;

  async add(name: string): Promise<Namespace> {
    const namespace = new Namespace(`${this.prefix}-${name}`, this);
    await asRoot('ip', 'netns', 'add', namespace.name);
    this.namespaces.push(namespace);
    await namespace.ip('link set lo up');
    return namespace;
  }

  socketPath(): string {
    return join(this.dir, `${this.sockets++}.sock`);
  }

  /** Ends a program outside the namespaces along with the lab. */
  keep(program: Program): Program {
    this.programs.push(program);
    return program;
  }

  async remove(): Promise<void> {
    await Promise.all(this.programs.splice(0).map((program) => program.stop()));
    for (const namespace of this.namespaces.splice(0)) {
      await namespace.killAll();
      await asRoot('ip', 'netns', 'delete', namespace.name);
    }
    await asRoot('rm', '-rf', this.dir);
    expect(await asRoot('ip', 'netns', 'list')).not.toContain(this.prefix);
  }
}
