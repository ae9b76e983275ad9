import type { ReactNode } from 'react';
import type { PlannedGroupView } from '#libs/contract';
import { partsOfPlan } from '#libs/notation';
import type { Read } from '../live/reads';
import { Facts, Notice } from '../parts/page';
import { messageOf } from '../parts/refusal';

const MOST_SHOWN = 12;

const Items = ({ items }: Readonly<{ items: readonly string[] }>): ReactNode => (
  <>
    {items.slice(0, MOST_SHOWN).map((item) => (
      <div key={item}>{item}</div>
    ))}
    {items.length > MOST_SHOWN && (
      <details>
        <summary>The rest</summary>
        {items.slice(MOST_SHOWN).join('; ')}
      </details>
    )}
  </>
);

/** What a request would do. It follows the cluster, and is never that of a value that was typed before. */
export function Plan({ read }: Readonly<{ read: Read<PlannedGroupView> }>): ReactNode {
  if (read.error) return <Notice tone="bad">{messageOf(read.error)}</Notice>;
  if (!read.data || read.isPlaceholderData) return <p className="quiet">Working out the plan…</p>;
  const { plan } = read.data;
  const isIdle = plan.create + plan.destroy + plan.replace + plan.change === 0;
  const parts = partsOfPlan(plan).map(([heading, items]) => [heading, <Items key={heading} items={items} />] as const);
  return (
    <div role="status">
      <p>{isIdle ? 'No member would change' : plan.explanation}.</p>
      {parts.length > 0 && <Facts facts={Object.fromEntries(parts)} />}
    </div>
  );
}
