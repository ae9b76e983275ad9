import { Controller } from '@nestjs/common';
import type { ZodType } from 'zod';
import { Platform } from '#libs/bus';
import { type ExecView, routes } from '#libs/contract';
import { answerSchemas, type Call } from '#libs/control';
import { rootDiskOf, wrongState } from '#libs/domain';
import { ApiProblem, orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { Reads } from '../reads';

const DEFAULT_EXEC_SECONDS = 60;

/** How long a host may take, beyond the work that it was asked to do. */
const ANSWER_MS = 5000;

const fromBase64 = (text: string): string => Buffer.from(text, 'base64').toString();

/** Questions that only an instance's host can answer. They go to it directly, and leave nothing in the log. */
@Controller()
export class GuestsController {
  constructor(
    private readonly platform: Platform,
    private readonly reads: Reads,
  ) {}

  @Serve(routes.exec)
  async exec(@In() input: Input<typeof routes.exec>): Promise<ExecView> {
    const instance = await this.reads.instance(this.reads.instanceRef(input));
    const run = orThrow(
      instance.state === 'running' && instance.run ? instance.run : wrongState(instance, 'exec', 'running'),
    );
    const { command, timeoutSeconds = DEFAULT_EXEC_SECONDS } = input.body;
    const call: Call = { call: 'exec', run: run.id, command: [...command], timeoutMs: timeoutSeconds * 1000 };
    const result = await this.ask(run.host, call, answerSchemas.exec, call.timeoutMs);
    return { ...result, stdout: fromBase64(result.stdout), stderr: fromBase64(result.stderr) };
  }

  @Serve(routes.consoleLog)
  async consoleLog(@In() input: Input<typeof routes.consoleLog>): Promise<string> {
    const instance = await this.reads.instance(this.reads.instanceRef(input));
    const host = instance.run?.host ?? instance.home ?? instance.visited.at(-1);
    input.reply.type('text/plain; charset=utf-8').header('x-content-type-options', 'nosniff');
    if (host === undefined || instance.state === 'destroyed') return '';
    const { output } = await this.ask(
      host,
      { call: 'console-log', disk: rootDiskOf(instance) },
      answerSchemas.consoleLog,
    );
    return fromBase64(output);
  }

  private async ask<T>(host: string, call: Call, schema: ZodType<T>, workMs = 0): Promise<T> {
    const answer = await this.platform.bus.call(host, call, workMs + ANSWER_MS);
    const { data: refusal } = answerSchemas.error.safeParse(answer);
    if (refusal) throw new ApiProblem('conflict', refusal.error);
    const { data } = schema.safeParse(answer);
    if (data === undefined) throw new ApiProblem('unavailable', `its host ${host} does not answer`);
    return data;
  }
}
