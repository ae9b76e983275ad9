import { ApiError, type CallOptions, Client, type ItemOf, type ListRoute } from '#libs/client';
import { LARGEST_PAGE, type QueryOf, type ResponseOf, type Route, routes } from '#libs/contract';
import { toned } from '#libs/notation';
import { adviceFor, type Commands, withTargetFlags, namesACommand } from './advice';
import { type Connection, findCluster } from './connection';
import { describeError } from './errors';
import { flag, option, type ValuesOf } from './input/inputs';
import { parsePath, parseRef } from './input/values';
import type { Terminal } from './output/terminal';
import type { Line } from './output/text';
import { onFatalSignal } from './signals';
import type { VerbDescription } from './verb-description';

export const GLOBAL_INPUTS = {
  json: flag('--json', 'Print JSON, for scripts'),
  project: option('--project <name>', "Work in this project (default: your token's)", parseRef),
  dir: option('--dir <dir>', 'Use the cluster in this folder', parsePath),
  context: option('--context <name>', 'Use this cluster from `drover context list`', parseRef),
};

export type List<Item> = Readonly<{ items: readonly Item[]; next: null }>;

const ROLE_TIMEOUT_MS = 2000;

/** One run of one verb: its way to the cluster, its way to the user, and how it ends. */
export class Session {
  status = 0;
  private connection: Connection | undefined;
  private connected: Client | undefined;

  constructor(
    private readonly verb: VerbDescription,
    readonly globals: ValuesOf<typeof GLOBAL_INPUTS>,
    readonly terminal: Terminal,
    private readonly commands: Commands,
  ) {
    terminal.reword = (text) => this.advise(text);
  }

  /** For advice in the output. Remarks and errors need no call. */
  advise(text: string): string {
    return withTargetFlags(text, this.globals, this.commands);
  }

  /** Waits for work that the cluster carries on whether or not anyone waits. Ctrl-C then says `goesOn`. */
  waitFor<T>(goesOn: string, wait: () => Promise<T>): Promise<T> {
    return onFatalSignal(wait, () => this.terminal.note(`Only the wait has ended. ${goesOn}`));
  }

  /** The cluster is looked for only once it is needed, so wrong usage is reported as such without one. */
  async client(): Promise<Client> {
    this.connection ??= await findCluster(this.globals.dir, process.env, this.globals.context);
    return (this.connected ??= new Client({ ...this.connection, project: this.globals.project }));
  }

  async call<R extends Route>(route: R, options?: CallOptions<R>): Promise<ResponseOf<R>> {
    return (await this.client()).call(route, options);
  }

  /** All pages as one. */
  async list<R extends ListRoute>(route: R, query?: QueryOf<R>, ref?: string): Promise<List<ItemOf<R>>> {
    const client = await this.client();
    const items: ItemOf<R>[] = [];
    for await (const item of client.all(route, Object.assign({ limit: LARGEST_PAGE }, query), { ref }))
      items.push(item);
    return { items, next: null };
  }

  /** Prints the body for a script, or its view for a person. */
  show<Body>(body: Body, view: (body: Body) => readonly Line[]): void {
    if (this.globals.json) this.terminal.printJson(body);
    else this.terminal.print(view(body));
  }

  /** A remark that is for a person alone. */
  remark(line: Line): void {
    if (!this.globals.json) this.terminal.note(line);
  }

  /** An empty list is remarked on beside the output, so that a count of lines stays true. */
  async showList<Item>(
    list: Readonly<{ items: readonly Item[] }>,
    view: (items: readonly Item[]) => Line[],
    none: string,
  ): Promise<void> {
    if (list.items.length === 0 && !this.globals.json) this.terminal.note(...(await this.suited([none])));
    else this.show(list, ({ items }) => view(items));
  }

  /** Reports what ended the verb. A refusal is an HTTP body too. */
  async fail(error: unknown): Promise<void> {
    if (this.globals.json && error instanceof ApiError) this.terminal.printJson(error.problem);
    await this.report(error);
  }

  /** Reports a failure that the verb can go on from. */
  async report(error: unknown): Promise<void> {
    const inputs = { ...GLOBAL_INPUTS, ...this.verb.inputs };
    const { status, message, advice } = describeError(error, { ...this.verb, inputs }, this.connection);
    this.terminal.note([toned('bad', 'error: '), message], ...(await this.suited(advice)));
    this.status = status;
  }

  /** The advice that the caller's role can follow, or all of it if the cluster does not say what that role is. */
  private async suited(advice: readonly string[]): Promise<readonly string[]> {
    if (!advice.some((text) => namesACommand(text, this.commands))) return advice;
    const signal = AbortSignal.timeout(ROLE_TIMEOUT_MS);
    const caller = await this.connected?.call(routes.whoAmI, { signal }).catch(() => undefined);
    return caller ? advice.flatMap((text) => adviceFor(caller.role, text, this.commands) || []) : advice;
  }
}
