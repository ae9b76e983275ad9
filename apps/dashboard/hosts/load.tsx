import type { ReactNode } from 'react';
import type { HostView } from '#libs/contract';
import { mebibytes } from '#libs/notation';
import { count, Meter } from '../parts/marks';

/** The virtual cores that it takes. */
export const coresOf = ({ cores, coreRatio }: HostView): number => Math.floor(cores * coreRatio);

type Props = Readonly<{ label: string; value: number; of: number; write: (amount: number) => string }>;

/** A host has no size until it reports. */
export const Load = ({ write, ...meter }: Props): ReactNode =>
  meter.of > 0 && (
    <div className="load">
      <Meter {...meter} />
      <span>
        {write(meter.value)} <span className="quiet">of {write(meter.of)}</span>
      </span>
    </div>
  );

export const MemoryLoad = ({ host }: Readonly<{ host: HostView }>): ReactNode => (
  <Load label="Memory" value={host.usedMemoryMiB} of={host.memoryMiB} write={mebibytes} />
);

export const CoreLoad = ({ host }: Readonly<{ host: HostView }>): ReactNode => (
  <Load label="Cores" value={host.usedCores} of={coresOf(host)} write={count} />
);
