// The port at which gateways open streams and other hosts fetch disks. A client's identity says which it wants.
import { existsSync } from 'node:fs';
import { BlockList } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { portSchema } from '#libs/control';
import { logFailure, type Logger, readJsonFile, writeJsonFile } from '#libs/runtime';
import { type Admit, type KeyedServer, listenWithKeys } from './keyed-server';

export type Place = Readonly<{ address: string; port: number }>;

type Options = Readonly<{ dir: string; address: string; logger: Logger }>;

const recordSchema = z.object({ port: portSchema });

/** This machine's address on a network that one of the clients is on too. */
function addressBeside(
  clients: readonly string[],
  interfaces: ReturnType<typeof networkInterfaces>,
): string | undefined {
  const own = Object.values(interfaces).flatMap((addresses = []) =>
    addresses.filter(({ family }) => family === 'IPv4'),
  );
  return own.find(({ address, cidr }) => {
    const network = new BlockList();
    network.addSubnet(address, Number(cidr?.split('/')[1] ?? 32));
    return clients.some((client) => network.check(client));
  })?.address;
}

/** It listens only once something is to be served. */
export class KeyedPort {
  private readonly record = join(this.options.dir, 'port.json');
  private readonly admitters: Admit[] = [];
  private server: Promise<KeyedServer> | undefined;
  private readonly others = new Map<string, Promise<KeyedServer>>();

  constructor(private readonly options: Options) {}

  /** Whether an earlier agent listened. */
  get wasUsed(): boolean {
    return existsSync(this.record);
  }

  admit(admit: Admit): void {
    this.admitters.push(admit);
  }

  /** After a failure, the next call tries again. */
  async listen(): Promise<Place> {
    this.server ??= this.listenAsBefore().catch((error: unknown) => {
      this.server = undefined;
      throw error;
    });
    return { address: this.options.address, port: (await this.server).port };
  }

  /** For a client with these addresses that cannot reach the usual one: listens too on a network that they share, if any. */
  async listenNear(clients: readonly string[]): Promise<Place> {
    const { port, address: usual } = await this.listen();
    const address = addressBeside(clients, networkInterfaces()) ?? usual;
    if (address === usual) return { address, port };
    const server = this.others.get(address) ?? this.listenOn(port, address);
    this.others.set(address, server);
    await server.catch((error: unknown) => {
      this.others.delete(address);
      throw error;
    });
    return { address, port };
  }

  async close(): Promise<void> {
    for (const server of [this.server, ...this.others.values()]) (await server?.catch(() => undefined))?.close();
  }

  /** The orders of other hosts name its port, so it takes the one that it had, unless something else has by now. */
  private async listenAsBefore(): Promise<KeyedServer> {
    const { record, options } = this;
    const last = await readJsonFile(record, (value) => recordSchema.parse(value)).catch(() => undefined);
    const server = await this.listenOn(last?.port ?? 0).catch(() => this.listenOn(0));
    const { port } = server;
    if (port !== last?.port)
      await writeJsonFile(record, { port }).catch(logFailure(options.logger, 'cannot store its port'));
    return server;
  }

  private listenOn(port: number, address = this.options.address): Promise<KeyedServer> {
    return listenWithKeys({ ...this.options, address, port }, (identity) =>
      this.admitters.map((admit) => admit(identity)).find(Boolean),
    );
  }
}
