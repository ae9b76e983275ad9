import { createLogger, messageOf } from '#libs/runtime';
import { LeaseRenewer, renewerOptionsSchema } from './lease-renewer';

const STDERR = 2;

async function main(): Promise<void> {
  const logger = await createLogger(STDERR);
  try {
    await LeaseRenewer.run(renewerOptionsSchema.parse(JSON.parse(process.argv[2] ?? '')), logger);
  } catch (error) {
    logger.error({ cause: messageOf(error) }, 'the lease renewer has failed');
  }
  // An exit would wait for threads that hang on storage.
  process.kill(process.pid, 'SIGKILL');
}

void main();
