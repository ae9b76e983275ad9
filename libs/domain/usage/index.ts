export * from './charge';
export * from './decimal';
export * from './ledger';
export * from './owner-finder';
export * from './reading';
export * from './statement';
