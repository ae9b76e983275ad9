import { viewers } from '../route';

export const historyRoutes = {
  diff: viewers.get('/v1/diff', 'Show what changed between two times', { query: 'DiffQuery', response: 'DiffList' }),
  instanceStory: viewers.get('/v1/instances/:ref/why', 'Explain what happened to an instance, and why', {
    query: 'ProjectPageQuery',
    response: 'StoryList',
  }),
  volumeStory: viewers.get('/v1/volumes/:ref/why', 'Explain what happened to a volume, and why', {
    query: 'ProjectPageQuery',
    response: 'VolumeStoryList',
  }),
};
