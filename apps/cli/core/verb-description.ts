import type { Route } from '#libs/contract';
import type { Inputs } from './input/inputs';

export type Heading = Readonly<{
  name: string;
  /** One line, for lists of commands. */
  summary: string;
  /** Whole sentences, which only the command's own help shows. */
  details?: string;
  aliases?: readonly string[];
}>;

/** All of a verb but its work. */
export type VerbDescription = Heading &
  Readonly<{
    /** The route that it stands for. */
    route?: Route;
    /** The route that it takes for all that match a pattern or labels. */
    bulkRoute?: Route;
    /** Routes that it draws on, and that have no verb of their own. */
    otherRoutes?: readonly Route[];
    /** Whole command lines, less the word `drover`. */
    examples: readonly string[];
    /** An input that fills a field of the request has that field's name, so that a refusal can name the flag. */
    inputs: Inputs;
  }>;
