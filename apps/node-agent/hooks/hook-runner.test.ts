// Guests that misbehave in ways that a real one cannot be asked to.
import { Readable } from 'node:stream';
import type { HookOrder } from '#libs/control';
import type { Driver } from '../drivers/driver';
import { logger } from '../drivers/qemu/hosts.testing';
import { ExecBlocked } from '../guest-channel';
import { hooksInGuests } from '.';
import { contextOf } from './context.testing';

const order: HookOrder = { hook: 'h', unit: 'u', charm: { digest: '', url: '' }, url: '', timeoutMs: 100 };

function outcomeIfGuestSays(stdout: string, exitCode = 0, stderr = '') {
  const result = { exitCode, stdout: Buffer.from(stdout), stderr: Buffer.from(stderr), truncated: false };
  return outcomeOf(async () => result);
}

function outcomeOf(runScript: Driver['runScript']) {
  const gateway = {
    download: async () => Readable.from([JSON.stringify(contextOf({}))]),
    uploadOutput: async (_order: HookOrder, output: Buffer) => `blob of ${output}`,
  };
  const runHook = hooksInGuests({ driver: { runScript }, gateway, logger }, 100);
  return runHook('run', () => order, new AbortController().signal);
}

test.concurrent('a guest that never ends a hook cannot outlast the time limit', async () => {
  expect(await outcomeIfGuestSays('h running\n')).toMatchObject({ error: 'it did not end within 0.1 s' });
});

test.concurrent('a guest that keeps asking for the context fails the hook', async () => {
  expect((await outcomeIfGuestSays('h needs-context\n')).error).toMatch(/^the guest could not run it/);
});

test.concurrent("a script's complaint is the hook's output, and stays out of its public error", async () => {
  expect(await outcomeIfGuestSays('', 1, 'No space left')).toEqual({
    hook: 'h',
    error: 'the guest could not run it: its disk may be full, or it may lack a program such as tar',
    output: 'blob of No space left',
  });
});

test.concurrent('a guest agent that blocks commands fails the hook with that cause', async () => {
  expect((await outcomeOf(() => Promise.reject(new ExecBlocked()))).error).toMatch(
    /^The guest agent blocks guest-exec/,
  );
});
