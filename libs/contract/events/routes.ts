import { users } from '../route';

export const eventRoutes = {
  listEvents: users.get('/v1/events', 'Page through the log, or follow it with `Accept: text/event-stream`', {
    query: 'EventsQuery',
    response: 'EventPage',
  }),
  eventSchema: users.get('/v1/events/schema', 'The JSON Schema of every type of event', {
    response: 'EventSchemaView',
  }),
};
