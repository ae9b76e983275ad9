// What a dialog says and asks before data is deleted.
import type { ReactNode } from 'react';
import { type PurgeQuery, routes } from '#libs/contract';
import { useCall } from '../live/reads';
import { FlagField, type Values } from '../parts/form';
import { counted } from '../parts/marks';
import type { Address } from '../shell/scope';

export function TrashTerms({ what }: Readonly<{ what: string }>): ReactNode {
  const hours = useCall(routes.getSettings).data?.trashHours;
  if (hours === 0) return <p>The trash is turned off, so this deletes {what} for good.</p>;
  return (
    <>
      <p>
        The trash keeps {what}
        {hours !== undefined && ` for ${counted(hours, 'hour')}`}. A disk that was never made skips it.
      </p>
      <FlagField name="purge" label="Skip the trash" hint="This cannot be undone" />
    </>
  );
}

export const purging = ({ ref, query }: Address, values: Values): Readonly<{ ref: string; query: PurgeQuery }> => ({
  ref,
  query: { project: query.project, purge: values.flag('purge') || undefined },
});
