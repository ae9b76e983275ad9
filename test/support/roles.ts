// Which of several processes has a role that only one may have. Their metrics say who has it now. A log line would say
// only that one had it once, and any trouble passes the role on.
import { Api } from './api';
import { eventually } from './eventually';
import type { Program } from './program';
import { TOKEN } from './services';

/** Of a process that `Services.serve` started. */
export async function metricOf(program: Program, name: string): Promise<number> {
  const [, url] = await program.prints(/"metrics":"([^"]+)\/metrics"/);
  const text: string = await new Api(url, TOKEN).get('/metrics');
  return Number(new RegExp(`^${name} (.+)$`, 'm').exec(text)?.[1]);
}

const holderOf = (gauge: string, programs: readonly Program[]): Promise<Program> =>
  eventually(async () => {
    const values = await Promise.all(programs.map((program) => metricOf(program, gauge)));
    expect(values.toSorted()).toEqual([...programs.slice(1).map(() => 0), 1]);
    return programs[values.indexOf(1)];
  });

/** Waits until one of these managers leads and the others stand by. */
export const leaderOf = (...managers: Program[]): Promise<Program> => holderOf('drover_manager_leading', managers);

/** Waits until one of these sinks relays and the others stand by. */
export const relayOf = (...sinks: Program[]): Promise<Program> => holderOf('drover_sink_relaying', sinks);
