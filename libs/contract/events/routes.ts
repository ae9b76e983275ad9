import type { Route } from '../route';

export const eventRoutes = {
  listEvents: {
    method: 'GET',
    path: '/v1/events',
    summary: 'Page through the log, or follow it with `Accept: text/event-stream`',
    query: 'EventsQuery',
    response: 'EventPage',
    access: 'users',
  },
  eventSchema: {
    method: 'GET',
    path: '/v1/events/schema',
    summary: 'The JSON Schema of every type of event',
    response: 'EventSchemaView',
    access: 'users',
  },
} as const satisfies Record<string, Route>;
