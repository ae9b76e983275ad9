import { flag } from './inputs';

export const allProjects = flag('-A, --all-projects', 'Of every project that you may see');
