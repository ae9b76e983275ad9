// Runs what one order asks for: a hook, and in a large relation those that follow it. Where a series stops depends only on
// what the guest has recorded, so a host that takes over from another stops at the same hook, and none runs twice.
import { json } from 'node:stream/consumers';
import type { HookOrder, HookOutcome } from '#libs/control';
import { contextAfter, formatPorts, type HookContext, isSame, lookUp, RECORDS_KEPT } from '#libs/domain';
import type { Ending } from './answer';
import { archiveOf } from './archive';
import { hookContextSchema, renderContext } from './context';
import type { Effects } from './effects';
import { fromGateway, HookRunner, type HookRunnerParts } from './hook-runner';

type Earlier = NonNullable<HookOutcome['earlier']>;

/** Whether others must hear of it before the next hook runs. The cluster too may change a `private-address`. */
function isNews({ unit, relations, openPorts }: HookContext, { settings = [], ports }: Effects = {}): boolean {
  const ownIn = (relation: number): Readonly<Record<string, string>> =>
    relations.find(({ id }) => id === relation)?.settings[unit] ?? {};
  return (
    settings.some(
      ({ relation, key, value }) => key === 'private-address' || value !== (lookUp(ownIn(relation), key) ?? ''),
    ) ||
    (!!ports && !isSame(ports.map(formatPorts), openPorts))
  );
}

/** Counts in a hook that has succeeded. */
const including = (earlier: Earlier, output: string | null, effects: Effects = {}): Earlier => ({
  count: earlier.count + 1,
  outputs: output === null ? earlier.outputs : [...earlier.outputs, { index: earlier.count, output }],
  workload: effects.workload ?? earlier.workload,
  applicationVersion: effects.applicationVersion ?? earlier.applicationVersion,
});

export class Series {
  /** The names of those that the charm lacks. Only a hook that runs could add one. */
  private readonly absent = new Set<string>();
  private hasRunOne = false;

  constructor(
    private readonly run: string,
    private readonly order: () => HookOrder,
    private readonly parts: HookRunnerParts,
    private readonly signal: AbortSignal,
  ) {}

  /** Rejects if it is aborted. */
  async outcome(): Promise<HookOutcome> {
    const { gateway } = this.parts;
    const { hook, url } = this.order();
    let context = hookContextSchema.parse(
      await this.retrying(async () => json(await gateway.download(url, this.signal))),
    );
    for (let earlier: Earlier = { count: 0, outputs: [] }; ;) {
      const { error, printed, effects, isLast } = await this.runHook(context, earlier.count);
      const upload = (): Promise<string> => gateway.uploadOutput(this.order(), printed, this.signal);
      const output = printed.length > 0 ? await this.retrying(upload) : null;
      const next = context.series?.[earlier.count];
      const stops =
        error !== null || isLast === true || earlier.outputs.length === RECORDS_KEPT || isNews(context, effects);
      if (!next || stops) return { hook, error, output, effects, earlier: earlier.count > 0 ? earlier : undefined };
      [context, earlier] = [contextAfter(context, next), including(earlier, output, effects)];
    }
  }

  private async runHook(context: HookContext, index: number): Promise<Ending> {
    const { hook: name } = context;
    if (this.absent.has(name)) return { error: null, printed: Buffer.alloc(0) };
    const archive = await archiveOf(renderContext(context, this.hasRunOne), 0o600);
    const order = (): HookOrder =>
      index === 0 ? this.order() : { ...this.order(), hook: `${this.order().hook}+${index}` };
    const ending = await new HookRunner(this.run, order, { name, archive }, this.parts, this.signal).ending();
    if (ending.isAbsent) this.absent.add(name);
    else this.absent.clear();
    this.hasRunOne ||= !ending.isAbsent;
    return ending;
  }

  private retrying<T>(request: () => Promise<T>): Promise<T> {
    return fromGateway(request, this.order().hook, this.parts.logger, this.signal);
  }
}
