import { aside } from '#libs/notation';

/** For output that spans projects, in which names repeat. */
export const nameIn = (project: string, name: string): string =>
  name + aside(project === 'default' ? '' : `in ${project}`);
