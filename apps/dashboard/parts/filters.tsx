// Controls whose value lives in the URL, so that a filtered view can be linked to.
import type { ReactNode } from 'react';
import { useSearch } from '../shell/scope';
import { count, counted } from './marks';
import { Empty } from './page';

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

type FilteredProps = Readonly<{
  noun: string;
  hint: string;
  states: readonly string[];
  found: number;
  of: number;
  children: ReactNode;
}>;

/** A search and a choice of state, above what they have found. */
export const Filtered = ({ noun, hint, states, found, of, children }: FilteredProps): ReactNode => (
  <>
    <div className="filters">
      <SearchFilter hint={hint} />
      <ChoiceFilter
        name="state"
        label="State"
        choices={[['', 'Any state'], ...states.map((state) => [state, state] as const)]}
      />
      <span className="quiet">
        {found < of && `${count(found)} of `}
        {counted(of, noun)}
      </span>
    </div>
    {found > 0 ? children : <Empty title={`No ${noun} matches`}>Try fewer words, or any state.</Empty>}
  </>
);
