// Controls whose value lives in the URL, so that a filtered view can be linked to.
import { type ReactNode, useDeferredValue, useMemo } from 'react';
import { useSearch } from '../shell/scope';
import { count, counted } from './marks';
import { Empty } from './page';
import { matcherOf, type Search, type Searchable } from './search';

function SearchFilter({ hint }: Readonly<{ hint: string }>): ReactNode {
  const [get, set] = useSearch();
  return (
    <input
      type="search"
      aria-label="Search"
      placeholder={hint}
      spellCheck={false}
      value={get('q') ?? ''}
      onChange={({ target }) => set({ q: target.value })}
    />
  );
}

type ChoiceProps = Readonly<{
  name: string;
  label: string;
  /** By value. The empty value stands for a URL that has none. */
  choices: readonly (readonly [value: string, text: string])[];
}>;

export function ChoiceFilter({ name, label, choices }: ChoiceProps): ReactNode {
  const [get, set] = useSearch();
  const chosen = get(name) ?? '';
  return (
    <select aria-label={label} value={chosen} onChange={({ target }) => set({ [name]: target.value })}>
      {choices.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
      {!choices.some(([value]) => value === chosen) && <option>{chosen}</option>}
    </select>
  );
}

type Props<T> = Readonly<{
  search: Search<T>;
  among: readonly T[];
  /** Further filters, which the caller has applied. */
  more?: ReactNode;
  children: (found: readonly T[]) => ReactNode;
}>;

/** A search and a choice of state, above what they have found. */
export function Filtered<T extends Searchable>({ search, among, more, children }: Props<T>): ReactNode {
  const { noun, hint, states } = search;
  const [get] = useSearch();
  const [typed, state] = [useDeferredValue(get('q') ?? ''), get('state')];
  const found = useMemo(() => among.filter(matcherOf(search, typed, state)), [among, search, typed, state]);
  const choices = [['', 'Any state'] as const, ...states.map((each) => [each, each] as const)];
  return (
    <>
      <div className="filters">
        <SearchFilter hint={hint} />
        <ChoiceFilter name="state" label="State" choices={choices} />
        {more}
        <span className="quiet">
          {found.length < among.length && `${count(found.length)} of `}
          {counted(among.length, noun)}
        </span>
      </div>
      {found.length > 0 ? children(found) : <Empty title={`No ${noun} matches`}>Try fewer words, or any state.</Empty>}
    </>
  );
}
