// The real scripts under this machine's /bin/sh, between the agent's own renderer and its reader of effects.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { type HookContext } from '#libs/domain';
import { hookContextSchema, renderContext } from './context';
import { contextOf } from './context.testing';
import { type Effects, readEffects } from './effects';
import { TOOLS_FOLDER } from './tools-archive';

const root = mkdtempSync(join(tmpdir(), 'drover-tools-'));
afterAll(() => rmSync(root, { recursive: true }));

export const parseYaml = (text: string): unknown => parse(text, { version: '1.1' });

export class Hook {
  readonly context: HookContext;
  private readonly folder = mkdtempSync(join(root, 'hook-'));

  constructor(given: Partial<HookContext>) {
    this.context = hookContextSchema.parse(contextOf(given));
    for (const [name, content] of renderContext(this.context)) {
      const path = join(this.folder, 'context', name);
      mkdirSync(content === null ? path : dirname(path), { recursive: true });
      if (content !== null) writeFileSync(path, content);
    }
    writeFileSync(join(this.folder, 'effects'), '');
  }

  call(...argv: string[]): Readonly<{ status: number | null; stdout: string; stderr: string }> {
    const env = { DROVER_HOOK: this.folder, PATH: `${join(TOOLS_FOLDER, 'bin')}:${process.env.PATH}` };
    const script = '. context/environment; exec "$@"';
    return spawnSync('/bin/sh', ['-c', script, 'sh', ...argv], { cwd: this.folder, env, encoding: 'utf8' });
  }

  read(file: string): string {
    return readFileSync(join(this.folder, file), 'utf8');
  }

  effects(): Effects {
    const reading = readEffects(Buffer.from(this.read('effects')));
    if ('fault' in reading) throw new Error(reading.fault);
    return reading.effects;
  }

  ownSettings(): object {
    const { settings: changes = [] } = this.effects();
    const tables = this.context.relations.map(({ id, settings }) => {
      const table = new Map(Object.entries(settings[this.context.unit] ?? {}));
      for (const { relation, key, value } of changes) if (relation === id) table.set(key, value);
      return [id, Object.fromEntries([...table].filter(([, value]) => value !== ''))];
    });
    return Object.fromEntries(tables);
  }
}
