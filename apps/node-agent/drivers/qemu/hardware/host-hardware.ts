// The hardware that this host can build, as its QEMU and its processor tell.
import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { type HardwareOffer, MODEL_PATTERN } from '#libs/domain';
import type { Jail } from '#libs/jail';
import { Failure } from '#libs/runtime';
import { hostZone } from './clock';
import { type Accelerator, bareMachine, QEMU } from './command-line';

const ASK_TIMEOUT_MS = 30_000;

/**
 * From the fewest features to the most. No processor runs the later models of both makers, so their order does not
 * matter. A model that is not here can be asked for, and is never a default.
 */
const FAMILIES = [
  ['qemu64', 'Conroe', 'Penryn', 'Opteron_G3', 'Nehalem', 'Westmere', 'Denverton', 'Snowridge', 'SandyBridge'],
  ['IvyBridge', 'Opteron_G4', 'Opteron_G5', 'Haswell', 'Broadwell', 'Skylake-Client', 'SierraForest'],
  ['ClearwaterForest', 'Skylake-Server', 'Cascadelake-Server', 'Cooperlake', 'Icelake-Server', 'SapphireRapids'],
  ['GraniteRapids', 'DiamondRapids', 'Dhyana', 'EPYC', 'EPYC-Rome', 'EPYC-Milan', 'EPYC-Genoa', 'EPYC-Turin'],
].flat();

/** Only a name with a version means the same in every release of QEMU, so any other comes last. */
function rankOfCpu(name: string): number {
  const [, family = '', version = 0] = /^(.+)-v(\d+)$/.exec(name) ?? [];
  return FAMILIES.includes(family) ? (FAMILIES.indexOf(family) + 1) * 100 + Number(version) : 0;
}

const cpuSchema = z.object({
  name: z.string(),
  'migration-safe': z.boolean(),
  'unavailable-features': z.array(z.string()),
  deprecated: z.boolean().default(false),
});

/** A guest keeps its default, so that should not be a model which a later QEMU may lack. */
const isLasting = ({ name, deprecated }: z.infer<typeof cpuSchema>): boolean => !deprecated && rankOfCpu(name) > 0;

const machinesSchema = z.array(z.object({ name: z.string() }));

function atLeastOne(what: string, [best, ...others]: readonly string[]): HardwareOffer['cpus'] {
  if (best === undefined) throw new Failure(`QEMU offers no ${what} that drover can use.`);
  return [best, ...others];
}

/** Those that can run here with all their features, from QEMU's `query-cpu-definitions`. */
export function usableCpus(answer: unknown): HardwareOffer['cpus'] {
  const usable = z
    .array(cpuSchema)
    .parse(answer)
    .filter((model) => model['migration-safe'] && model['unavailable-features'].length === 0)
    .filter(({ name }) => MODEL_PATTERN.test(name));
  const lasting = new Set(usable.filter(isLasting).map(({ name }) => name));
  const names = usable.map(({ name }) => name).sort();
  names.sort((a, b) => Number(lasting.has(b)) - Number(lasting.has(a)) || rankOfCpu(b) - rankOfCpu(a));
  return atLeastOne('CPU model', names);
}

/** The versions of the Q35 machine, from QEMU's `query-machines`. */
export function usableMachines(answer: unknown): HardwareOffer['machines'] {
  const names = machinesSchema
    .parse(answer)
    .map(({ name }) => name)
    .filter((name) => /^pc-q35-[\d.]+$/.test(name));
  names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
  return atLeastOne('machine type', names);
}

/** The flags that a guest's code can depend on. The others come and go with the host's kernel. */
const INSTRUCTION_SETS =
  /^(s?sse|avx|amx|bmi|fma|f16c|v?aes|sha_ni|v?pclmul|gfni|adx|rdrand|rdseed|rtm|hle|xsave|pku|la57|sm[ae]p|movbe|fsgsbase)/;

/** Its name, and a digest of what tells it from others of that name. */
export function processorOf(cpuinfo: string): string {
  const field = (name: string): string => new RegExp(`^${name}\\s*: (.*)$`, 'm').exec(cpuinfo)?.[1] ?? '';
  const flags = field('flags')
    .split(' ')
    .filter((flag) => INSTRUCTION_SETS.test(flag));
  const traits = [...['vendor_id', 'cpu family', 'model'].map(field), ...flags.sort()];
  return `${field('model name').trim()} (${hash('sha256', traits.join(' ')).slice(0, 8)})`;
}

const replySchema = z.object({ id: z.string(), return: z.unknown() });

async function ask(accelerator: Accelerator, jail: Jail, commands: readonly string[]): Promise<Map<string, unknown>> {
  const args = [...bareMachine(accelerator, { machine: 'none', cpu: null }), '-qmp', 'stdio'];
  const input = ['qmp_capabilities', ...commands, 'quit'].map((id) => JSON.stringify({ execute: id, id })).join('\n');
  const output = await jail
    .newCommand()
    .run(QEMU, args, { kvm: accelerator === 'kvm', timeoutMs: ASK_TIMEOUT_MS, input });
  const replies = output
    .trim()
    .split('\n')
    .flatMap((line) => replySchema.safeParse(JSON.parse(line)).data ?? []);
  return new Map(replies.map((reply) => [reply.id, reply.return]));
}

const versionSchema = z.object({ qemu: z.object({ major: z.int(), minor: z.int() }) });

export async function findHostHardware(accelerator: Accelerator, jail: Jail): Promise<HardwareOffer> {
  const answers = await ask(accelerator, jail, ['query-cpu-definitions', 'query-machines', 'query-version']);
  const { major, minor } = versionSchema.parse(answers.get('query-version')).qemu;
  return {
    cpus: usableCpus(answers.get('query-cpu-definitions')),
    machines: usableMachines(answers.get('query-machines')),
    processor:
      accelerator === 'kvm'
        ? processorOf(await readFile('/proc/cpuinfo', 'utf8'))
        : `emulated by QEMU ${major}.${minor}`,
    zone: hostZone(),
  };
}
