import { codeOf, messageOf } from '#libs/runtime';
import { type FileAnswer, type FileRequest, perform } from './calls';

// An exit would wait for threads that hang on storage.
const die = (): void => void process.kill(process.pid, 'SIGKILL');

const answer = (message: FileAnswer): void => void process.send?.(message);

process.on('message', (request: FileRequest) => {
  const { id } = request;
  perform(request).then(
    (result) => answer({ id, result }),
    (error: unknown) => answer({ id, error: { message: messageOf(error), code: codeOf(error) } }),
  );
});
process.on('disconnect', die).on('error', die);
if (!process.connected) die();
