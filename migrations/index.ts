import { CreateLog1798156800000 } from './1798156800000-create-log';

/** The log's schema. Projection tables are not here: the projector makes them from their entities when it needs to. */
export const migrations = [CreateLog1798156800000];
