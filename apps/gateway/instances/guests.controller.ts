import assert from 'node:assert';
import { Controller } from '@nestjs/common';
import type { ZodType } from 'zod';
import { jsonBytes, MAX_MESSAGE_BYTES, Platform } from '#libs/bus';
import { DEFAULT_WAIT_SECONDS, type ExecView, type MonitorView, routes } from '#libs/contract';
import { answerSchemas, type Call } from '#libs/control';
import { hostNamed, rootDiskOf, wrongState } from '#libs/domain';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';

/** How long a host may take, beyond the work that it was asked to do. */
const ANSWER_MS = 5000;

const fromBase64 = (text: string): string => Buffer.from(text, 'base64').toString();

/** Questions that only an instance's host can answer. They go to it directly. */
@Controller()
export class GuestsController {
  constructor(
    private readonly commands: Commands,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
  ) {}

  @Serve(routes.exec)
  async exec(@In() input: Input<typeof routes.exec>): Promise<ExecView> {
    const instance = await this.reader.instance(input);
    const isRunning = instance.state === 'running' || instance.migration;
    const run = orThrow(isRunning && instance.run ? instance.run : wrongState(instance, 'exec', 'running'));
    const { command, timeoutSeconds = DEFAULT_WAIT_SECONDS } = input.body;
    const call: Call = { call: 'exec', run: run.id, command: [...command], timeoutMs: timeoutSeconds * 1000 };
    if (jsonBytes(call) > MAX_MESSAGE_BYTES) throw new ApiProblem('too-large', 'command: is over 1 MiB', 'command');
    const result = await this.ask(run.host, call, answerSchemas.exec, call.timeoutMs);
    return { ...result, stdout: fromBase64(result.stdout), stderr: fromBase64(result.stderr) };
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
