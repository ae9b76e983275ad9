// Advice names commands, in backticks. Followed word for word, they must reach what the advice is about.

/** The commands that act on no project, or for which `--project` means something else. */
const OF_NO_PROJECT =
  /^drover (?:host|admin|settings|project|user|token|network|store|pool(?! adopt)|login|context|up|agent|serve)\b/;

const quoted = (value: string): string =>
  /^[\w@%+=:,./-]+$/.test(value) ? value : `'${value.replaceAll("'", `'\\''`)}'`;

/** Adds the option to each command that takes it and has none. */
export function withOption(text: string, flag: string, value: string, takesIt: (command: string) => boolean): string {
  return text.replace(/`(drover [^`]+)`/g, (whole, command: string) => {
    // What follows `--` is for the guest.
    const [own = '', ...guests] = command.split(' -- ');
    if (own.split(' ').includes(flag) || !takesIt(own)) return whole;
    return `\`${[`${own} ${flag} ${quoted(value)}`, ...guests].join(' -- ')}\``;
  });
}

export const withProject = (text: string, project: string): string =>
  withOption(text, '--project', project, (command) => !OF_NO_PROJECT.test(command));

/** For a reader whose own project is not known. */
export const adviceIn = (project: string, text: string): string =>
  project === 'default' ? text : withProject(text, project);
