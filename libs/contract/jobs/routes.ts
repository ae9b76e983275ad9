import { members, viewers } from '../route';

export const jobRoutes = {
  listJobs: viewers.get('/v1/jobs', "List the jobs under way, and each project's latest 500 that have ended", {
    query: 'JobListQuery',
    response: 'JobList',
  }),
  getJob: viewers.get('/v1/jobs/:ref', 'Show a job, or wait for it to end', { query: 'JobQuery', response: 'JobView' }),
  cancelJob: members.post('/v1/jobs/:ref/cancel', 'Ask for a job to be called off', {
    query: 'ProjectQuery',
    body: 'EmptyRequest',
    response: 'JobView',
  }),
};
