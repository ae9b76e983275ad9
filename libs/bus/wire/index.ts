// What an agent needs of the bus. It loads neither Nest nor Postgres.
export * from './connect';
export * from './json';
export * from './server-list';
