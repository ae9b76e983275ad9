export * from './protocol/fields';
export * from './protocol/orders';
export * from './agent/guest';
