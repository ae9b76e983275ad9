// Rebuilds the projections or usage from nothing, in a process of its own so that its memory can be told apart.
import pino from 'pino';
import { Database, discardProjections, discardUsage, EventReader, Projector, UsageProjector } from '#libs/event-log';
import { runBenchmark } from './report';

async function projections(database: Database): Promise<number> {
  await discardProjections(database);
  const reader = new EventReader(database);
  const projector = await Projector.open(database, { read: (after, limit) => reader.readCommands(after, limit) });
  await projector.catchUp(new AbortController().signal);
  return projector.position;
}

async function usage(database: Database): Promise<number> {
  await discardUsage(database);
  const projector = new UsageProjector(database);
  while (await projector.step());
  return projector.position ?? 0;
}

runBenchmark(async ([what]) => {
  const database = await Database.open(process.env.DROVER_DATABASE_URL ?? '', pino({ enabled: false }));
  const [begun, cpuBefore] = [performance.now(), process.cpuUsage()];
  const events = await (what === 'usage' ? usage : projections)(database);
  const { user, system } = process.cpuUsage(cpuBefore);
  const result = {
    events,
    eventsPerSecond: Math.round((events * 1000) / (performance.now() - begun)),
    nodeMicrosPerEvent: Number(((user + system) / events).toFixed(1)),
    peakMiB: Math.round(process.resourceUsage().maxRSS / 1024),
  };
  await database.close();
  console.log(JSON.stringify(result));
});
