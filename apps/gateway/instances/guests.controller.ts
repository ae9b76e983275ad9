import assert from 'node:assert';
import { Controller } from '@nestjs/common';
import { isBase64 } from 'class-validator';
import type { z, ZodType } from 'zod';
import { jsonBytes, MAX_MESSAGE_BYTES, Platform } from '#libs/bus';
import {
  DEFAULT_WAIT_SECONDS,
  type ExecRequest,
  type ExecView,
  MAX_STDIN_BYTES,
  type MonitorView,
  routes,
} from '#libs/contract';
import { answerSchemas, type Call, type PurposeOf } from '#libs/control';
import { hostNamed, rootDiskOf } from '#libs/domain';
import { ApiProblem, invalid } from '../http/problems';
import { type Exchange, hangUpSignal, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { HostStreams } from '../shared/host-streams';
import { executingRunOf } from './executing-run';

/** How long a host may take, beyond the work that it was asked to do. */
const ANSWER_MS = 5000;

const fromBase64 = (text: string, encoding?: BufferEncoding): string => Buffer.from(text, 'base64').toString(encoding);

function stdinOf({ stdin = '', encoding }: ExecRequest): Buffer {
  if (encoding === 'base64' && stdin !== '' && !isBase64(stdin)) throw invalid('stdin', 'must be base64, on one line');
  const bytes = Buffer.from(stdin, encoding);
  if (bytes.length <= MAX_STDIN_BYTES) return bytes;
  throw new ApiProblem('too-large', `stdin: is over ${MAX_STDIN_BYTES >> 20} MiB; send it as a file`, 'stdin');
}

/** Questions that only an instance's host can answer. They go to it directly. */
@Controller()
export class GuestsController {
  constructor(
    private readonly commands: Commands,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly streams: HostStreams,
  ) {}

  @Serve(routes.exec)
  async exec(@In() input: Input<typeof routes.exec>): Promise<ExecView> {
    const run = executingRunOf(await this.reader.instance(input), 'exec');
    const { command, timeoutSeconds = DEFAULT_WAIT_SECONDS, encoding } = input.body;
    const stdin = stdinOf(input.body);
    const work = { run: run.id, command: [...command], timeoutMs: timeoutSeconds * 1000 };
    const purpose = { purpose: 'exec', ...work } as const;
    if (jsonBytes({ call: 'open-stream', for: purpose }) > MAX_MESSAGE_BYTES)
      throw new ApiProblem('too-large', 'command: is over 1 MiB', 'command');
    const result = await (stdin.length > 0
      ? this.execWithInput(run.host, purpose, stdin, input)
      : this.ask(run.host, { call: 'exec', ...work }, answerSchemas.exec, work.timeoutMs));
    return { ...result, stdout: fromBase64(result.stdout, encoding), stderr: fromBase64(result.stderr, encoding) };
  }

  /** It takes no key: the log records the call, but a retry would make it again. */
  @Serve(routes.monitor)
  async monitor(@In() input: Input<typeof routes.monitor>): Promise<MonitorView> {
    const { execute = input.body.command, arguments: args = {} } = input.body;
    if (execute === undefined) throw invalid('execute', 'is needed, and must be a QMP command');
    const command = { type: 'NoteMonitorCall', ...this.reader.instanceRef(input), execute, arguments: args } as const;
    const actor = input.request.caller.name;
    const { run } = (await this.commands.submit('instance', input, { command, actor })).entity;
    assert(run, 'only an instance with a run takes a monitor call');
    return this.ask(run.host, { call: 'monitor', run: run.id, execute, arguments: args }, answerSchemas.monitor);
  }

  @Serve(routes.consoleLog)
  async consoleLog(@In() input: Input<typeof routes.consoleLog>): Promise<string> {
    const instance = await this.reader.instance(input);
    const root = rootDiskOf(this.reader.cluster, instance);
    const host = instance.run?.host ?? root?.host ?? instance.home ?? root?.visited.at(-1);
    input.reply.type('text/plain; charset=utf-8').header('x-content-type-options', 'nosniff');
    if (!root || host === undefined || !hostNamed(this.reader.cluster, host) || instance.state === 'destroyed')
      return '';
    const call: Call = { call: 'console-log', disk: root.disk };
    return fromBase64((await this.ask(host, call, answerSchemas.consoleLog)).output);
  }

  private async execWithInput(
    host: string,
    purpose: PurposeOf<'exec'>,
    stdin: Buffer,
    exchange: Exchange,
  ): Promise<z.infer<typeof answerSchemas.exec>> {
    const hangUp = hangUpSignal(exchange);
    const stream = await this.streams.open(host, purpose, exchange.request);
    hangUp.addEventListener('abort', () => stream.destroy());
    return stream.end(stdin).result(answerSchemas.exec);
  }

  private async ask<T>(host: string, call: Call, schema: ZodType<T>, workMs = 0): Promise<T> {
    const answer = await this.platform.bus.call(host, call, workMs + ANSWER_MS);
    const { data: refusal } = answerSchemas.error.safeParse(answer);
    if (refusal) throw new ApiProblem('conflict', refusal.error);
    const { data } = schema.safeParse(answer);
    if (data === undefined)
      throw new ApiProblem('unavailable', `no answer came from its host ${host}; what was asked may have been done`);
    return data;
  }
}
