// Values on which a gateway and its clients have to agree.

/** The most items that `?limit` may ask for. */
export const LARGEST_PAGE = 10_000;

/** How long `?wait` and `exec` hold back their answer, unless the request says. */
export const DEFAULT_WAIT_SECONDS = 60;

/** The most that `exec` takes as a command's standard input. */
export const MAX_STDIN_BYTES = 8 << 20;

/** What tells a ticket from a token. */
export const TICKET_PREFIX = 'ticket.';
