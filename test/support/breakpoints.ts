import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from './eventually';
import { isFrozen } from './processes';
import type { Program } from './program';

/** Freezes a process that was started with `env` at a step of its work. `breakpoint.js` says what a step is. */
export class Breakpoint {
  readonly env = { NODE_OPTIONS: `--require "${join(__dirname, 'breakpoint.js')}"`, BREAKPOINT_FILE: this.file };
  private step = '';

  constructor(private readonly file: string) {}

  set(step: string): void {
    this.step = step;
    writeFileSync(`${this.file}.new`, step);
    renameSync(`${this.file}.new`, this.file);
  }

  clear(): void {
    rmSync(this.file, { force: true });
  }

  async stops({ child }: Program): Promise<void> {
    await eventually(() => {
      if (existsSync(this.file) || !isFrozen(child.pid!)) throw new Error(`"${this.step}" has not been reached`);
    });
  }
}
