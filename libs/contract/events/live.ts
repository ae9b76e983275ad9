export const EVENT_STREAM_TYPE = 'text/event-stream';

/** How far a live stream has come. It travels as a comment, since an SSE id holds the position alone. */
export type Progress = Readonly<{ generation: number; after: number }>;

export const writeProgress = ({ generation, after }: Progress): string => `generation=${generation}&after=${after}`;

export function readProgress(comment: string): Progress | undefined {
  const [, generation, after] = /^generation=(\d+)&after=(\d+)$/.exec(comment.trim()) ?? [];
  return after === undefined ? undefined : { generation: Number(generation), after: Number(after) };
}
