export type AuditCheck =
  | 'gaps'
  | 'versions'
  | 'times'
  | 'commands'
  | 'folds'
  | 'keys'
  | 'runs'
  | 'exclusion'
  | 'room'
  | 'fences'
  | 'reasons'
  | 'replica'
  | 'projections'
  | 'usage'
  | 'stream';

/** `position` is that of the event at fault, if one is. */
export type Finding = Readonly<{ check: AuditCheck; position: number | null; detail: string }>;

export type Report = (finding: Finding) => void;
