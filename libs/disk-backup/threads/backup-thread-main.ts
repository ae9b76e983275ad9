// A worker thread. It runs whatever tasks it is sent, side by side: the pool decides how many.
import assert from 'node:assert';
import { setMaxListeners } from 'node:events';
import { parentPort } from 'node:worker_threads';
import { DamagedData, openBackend, Repository } from '#libs/restic';
import { Failure, messageOf } from '#libs/runtime';
import { type Context, hangUp } from './context';
import type { FromThread, Task, TaskName, Tasks, ToThread } from './messages';
import { checkCopies, checkPack, readBlob, readTree, restoreBlobs } from './reading';
import { saveBlocks, saveBytes, saveTree } from './saving';

type Handlers = { [N in TaskName]: (input: Tasks[N]['input'], context: Context) => Promise<Tasks[N]['result']> };

const HANDLERS: Handlers = {
  saveBlocks,
  saveBytes,
  saveTree,
  readTree,
  readBlob,
  restoreBlobs,
  checkCopies,
  checkPack,
};

assert(parentPort);
const port = parentPort;
const running = new Map<number, AbortController>();
const questions = new Map<number, (areNew: readonly boolean[]) => void>();
let lastQuestion = 0;

const send = (message: FromThread, moved: ArrayBuffer[] = []): void => port.postMessage(message, moved);

const perform = <N extends TaskName>(task: Task<N>, context: Context): Promise<Tasks[N]['result']> =>
  HANDLERS[task.name](task.input, context);

async function run(number: number, task: Task): Promise<void> {
  const cancelling = new AbortController();
  const { signal } = cancelling;
  const moved: ArrayBuffer[] = [];
  setMaxListeners(0, signal);
  running.set(number, cancelling);
  try {
    const result = await perform(task, {
      repository: new Repository(openBackend(task.place, signal), task.key),
      signal,
      advance: (bytes) => send({ kind: 'progress', number, bytes }),
      claim: (ids) =>
        new Promise((resolve) => {
          questions.set(++lastQuestion, resolve);
          send({ kind: 'claim', number, question: lastQuestion, ids });
        }),
      handOver: ({ buffer }) => buffer instanceof ArrayBuffer && moved.push(buffer),
    });
    send({ kind: 'done', number, result }, moved);
  } catch (error) {
    const packs = error instanceof DamagedData ? error.packs : undefined;
    send({ kind: 'failed', number, message: messageOf(error), isFailure: error instanceof Failure, packs });
  }
  running.delete(number);
}

port.on('message', (message: ToThread) => {
  switch (message.kind) {
    case 'run':
      return void run(message.number, message.task);
    case 'cancel':
      return running.get(message.number)?.abort();
    case 'answer':
      questions.get(message.question)?.(message.areNew);
      return void questions.delete(message.question);
    case 'hang-up':
      return hangUp(message.link);
    case 'end':
      // It ends this thread alone, and unlike `terminate` lets it free what it has of C's memory.
      return process.exit();
  }
});
