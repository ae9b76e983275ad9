// How far this process, and the programs that it runs, are with their work on files. A start or a job knows which files
// are its own, so nothing has to be handed down to the code that does the work.
import type { Progress } from '#libs/control';

type Activity = Readonly<{ paths: readonly string[]; look: () => Progress }>;

const activities = new Set<Activity>();

/** Shows `look` as the progress on these files, for as long as the work lasts. */
export async function withProgress<T>(paths: readonly string[], look: () => Progress, work: Promise<T>): Promise<T> {
  const activity = { paths, look };
  activities.add(activity);
  return work.finally(() => activities.delete(activity));
}

export const progressOn = (wanted: readonly string[]): Progress | undefined =>
  [...activities].find(({ paths }) => paths.some((path) => wanted.includes(path)))?.look();
