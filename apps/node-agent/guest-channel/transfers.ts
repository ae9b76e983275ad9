// The host's end of a push, a pull, and a command with input. A push and a pull announce all that another host needs to
// go on with them, should the guest migrate.
import { Readable } from 'node:stream';
import type { HostEnd } from '#libs/byte-stream';
import type { PullState, PurposeOf, PushState, PushTarget } from '#libs/control';
import { Failure } from '#libs/runtime';
import { ExecBlocked, type ExecResult } from './exec';
import { type FileSystem, fileSystemFor } from './file-system';
import type { GuestAgent } from './guest-agent';
import { GuestFile, piecesOf, WRITE_BYTES } from './guest-file';

const BOOT_WAIT_MS = 60_000;
const DEFAULT_MODE = 0o644;

const ignore = (): undefined => undefined;

async function targetOf(files: FileSystem, { path: given, name, mode }: PurposeOf<'push'>): Promise<PushTarget> {
  const there = await files.look(given);
  const isFolder = there?.kind === 'folder';
  if (!isFolder && [files.paths.sep, '/'].some((end) => given.endsWith(end)))
    throw new Failure(`The guest has no folder ${given}.`);
  if (isFolder && name === undefined) throw new Failure(`${given} is a folder in the guest. Name a file in it.`);
  const path = isFolder ? files.paths.join(given, name ?? '') : given;
  const old = isFolder ? await files.look(path) : there;
  if (!old) return { path, mode: mode ?? DEFAULT_MODE };
  if (old.kind !== 'file') throw new Failure(`${path} is not a plain file in the guest, and is not replaced.`);
  return { path: await files.resolve(path), mode: mode ?? old.mode ?? DEFAULT_MODE, owner: old.owner };
}

/** Removes the draft if the work fails. */
async function withDraft<T>(files: FileSystem, draft: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    await files.remove(draft).catch(ignore);
    throw error;
  }
}

async function closing<T>(file: GuestFile, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } finally {
    await file.close().catch(ignore);
  }
}

async function beginPush(agent: GuestAgent, files: FileSystem, purpose: PurposeOf<'push'>): Promise<PushState> {
  const target = await targetOf(files, purpose);
  const folder = files.paths.dirname(target.path);
  const draft = await files.makeDraft(folder).catch(async (error: unknown) => {
    throw (await files.look(folder)) ? error : new Failure(`The guest has no folder ${folder}.`);
  });
  const { handle } = await withDraft(files, draft, () => GuestFile.open(agent, draft, 'wb'));
  return { target, draft, handle, doneBytes: 0, isWhole: false };
}

/** The old file is touched only once the new one is whole beside it. */
export async function push(agent: GuestAgent, purpose: PurposeOf<'push'>, stream: HostEnd): Promise<PushState> {
  await agent.awaitAnswer(BOOT_WAIT_MS);
  const files = fileSystemFor(agent, purpose.path);
  const state = { ...(purpose.resume ?? (await beginPush(agent, files, purpose))) };
  const file = new GuestFile(agent, state.handle);
  await withDraft(files, state.draft, async () => {
    await closing(file, async () => {
      await stream.announce(state);
      if (state.isWhole) return;
      if (purpose.resume) await file.seek(state.doneBytes);
      // The next piece is gathered while the guest writes this one.
      const pieces = Readable.from(piecesOf(stream.iterator({ destroyOnReturn: false })), { highWaterMark: 1 });
      for await (const piece of pieces as AsyncIterable<Buffer>) {
        await file.write(piece);
        state.doneBytes += piece.length;
        await stream.announce(state);
      }
      await file.flush();
      state.isWhole = true;
      await stream.announce(state);
    });
    // The host before this one may have got as far as that.
    const isPublished = purpose.resume?.isWhole === true && !(await files.look(state.draft));
    if (!isPublished) await files.publish(state.draft, state.target);
  });
  return state;
}

async function beginPull(agent: GuestAgent, path: string): Promise<PullState> {
  // An agent that runs no programs can still read, and the file then comes without its mode.
  const entry = await fileSystemFor(agent, path)
    .look(path)
    .catch((error: unknown) => {
      if (!(error instanceof ExecBlocked)) throw error;
      return undefined;
    });
  if (entry && entry.kind !== 'file')
    throw new Failure(`${path} is ${entry.kind === 'folder' ? 'a folder' : 'not a plain file'} in the guest.`);
  const file = await GuestFile.open(agent, path, 'rb');
  // The files of /proc have no end to go to.
  const sizeBytes = await file.seek(0, 'end').catch(() => 0);
  return { handle: file.handle, mode: entry?.mode, sizeBytes };
}

export async function pull(agent: GuestAgent, { path, resume }: PurposeOf<'pull'>, stream: HostEnd): Promise<void> {
  await agent.awaitAnswer(BOOT_WAIT_MS);
  const state = resume ?? (await beginPull(agent, path));
  const file = new GuestFile(agent, state.handle);
  await closing(file, async () => {
    await file.seek(resume?.doneBytes ?? 0);
    await stream.announce(state);
    for (let piece = await file.read(); piece.length > 0; piece = await file.read()) await stream.send(piece);
  });
}

/** Input that is too long for one request waits in a file, which the command's shell opens and removes. */
export async function execWithInput(
  agent: GuestAgent,
  { command, timeoutMs }: Pick<PurposeOf<'exec'>, 'command' | 'timeoutMs'>,
  bytes: Buffer,
): Promise<ExecResult> {
  if (bytes.length <= WRITE_BYTES) return agent.exec(command, timeoutMs, { bytes });
  const deadlineMs = performance.now() + timeoutMs;
  await agent.awaitAnswer(timeoutMs);
  const files = fileSystemFor(agent, '/tmp');
  const draft = await files.makeDraft('/tmp');
  return withDraft(files, draft, async () => {
    const file = await GuestFile.open(agent, draft, 'wb');
    await closing(file, async () => {
      for await (const piece of piecesOf([bytes])) {
        await file.write(piece);
        if (performance.now() >= deadlineMs)
          throw new Failure(`The guest did not take the input within ${timeoutMs / 1000} s, so nothing was run.`);
      }
      await file.flush();
    });
    const leftSeconds = Math.max(1, Math.ceil((deadlineMs - performance.now()) / 1000));
    return agent.exec(command, leftSeconds * 1000, { file: draft });
  });
}
