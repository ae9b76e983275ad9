/** What hosts and the control plane say to each other on. A host's name ends each, and may have dots in it. */
export const HEARTBEAT_PREFIX = 'drover.heartbeat.';

export const heartbeatSubject = (host: string): string => `${HEARTBEAT_PREFIX}${host}`;
export const ordersSubject = (host: string): string => `drover.orders.${host}`;
export const callSubject = (host: string): string => `drover.call.${host}`;

export const EVENT_STREAM = 'DROVER_EVENTS';
