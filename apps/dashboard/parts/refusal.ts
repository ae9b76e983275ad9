import { ApiError } from '#libs/client/browser';

/** What was typed into a field cannot be read. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** The gateway said no, and asking again would not help. */
export const isRefusal = (error: unknown): error is ApiError => error instanceof ApiError && error.status < 429;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** `forwards[0].hostPort` is in the field `forwards`. */
export const fieldOf = (error: unknown): string | undefined =>
  error instanceof ApiError || error instanceof FieldError ? error.field?.split(/[.[]/)[0] : undefined;

/** Beside its field, a message needs no API name in front. One about a part, such as `forwards[0]`, keeps that. */
export function besideField(message: string, field: string): string {
  const prefix = `${field}: `;
  return message.startsWith(prefix) ? message.slice(prefix.length) : message;
}

/** Just typography. The gateway's phrases may begin with a name, whose case must stay as it is. */
export const sentence = (text: string): string =>
  /^(an?|its?|no|some|the|there|this|waiting) /.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
