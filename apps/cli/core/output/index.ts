export * from './layout';
export * from './projects';
export * from './save';
export * from './text';
export * from './transfer';
