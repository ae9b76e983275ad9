export * from './filters';
export * from './fleet';
export * from './kin';
export * from './misfit';
export * from './relocate';
export * from './room';
export * from './vacancies';
