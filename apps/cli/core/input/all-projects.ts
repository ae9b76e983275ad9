import { flag } from './inputs';

export const allProjects = flag('-A, --all-projects', 'Include every project that you may see');
