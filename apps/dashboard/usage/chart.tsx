import type { ReactNode } from 'react';
import { Bar, BarChart, CartesianGrid, Tooltip, XAxis, YAxis } from 'recharts';
import { DAY_MS } from '#libs/contract';
import { formatFor } from '#libs/notation';
import { localTime } from '../parts/marks';
import type { Series } from './series';
import { Legend } from '../map/host-map';

const TICKS = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const AXIS = { tickLine: false, stroke: 'var(--line-strong)', tick: { fill: 'var(--quiet)', fontSize: 12 } };

const colourOf = (index: number): string => `var(--series-${index + 1})`;

type Props = Readonly<{ title: string; series: Series; stepSeconds: number }>;

export function Chart({ title, series: { names, steps }, stepSeconds }: Props): ReactNode {
  const spanMs = 1000 * stepSeconds * steps.length;
  // Of a time as in 2026-01-05 10:30:00.
  const [start, end] = 1000 * stepSeconds >= DAY_MS ? [5, 10] : spanMs > 2 * DAY_MS ? [5, 16] : [11, 16];
  const write = formatFor(Math.max(...steps.flatMap(({ values }) => values)));
  return (
    <figure className="chart card">
      <figcaption className="spread">
        <strong>{title}</strong>
        <Legend keys={names.map((text, index) => ({ text, colour: colourOf(index) }))} />
      </figcaption>
      <BarChart responsive width="100%" height={240} data={steps} aria-label={title} barCategoryGap="12%">
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis
          {...AXIS}
          dataKey="from"
          minTickGap={40}
          tickFormatter={(from: string) => localTime(from).slice(start, end)}
        />
        <YAxis {...AXIS} axisLine={false} width={52} tickFormatter={(value: number) => TICKS.format(value)} />
        <Tooltip
          cursor={{ fill: 'var(--sunken)' }}
          isAnimationActive={false}
          contentStyle={{ background: 'var(--surface)', borderColor: 'var(--line-strong)', borderRadius: 8 }}
          itemStyle={{ color: 'var(--text)', padding: 0 }}
          labelFormatter={(from) => typeof from === 'string' && `From ${localTime(from)}`}
          formatter={(value) => write(Number(value))}
        />
        {names.map((name, index) => (
          <Bar
            key={name}
            name={name}
            dataKey={`values.${index}`}
            stackId="all"
            fill={colourOf(index)}
            isAnimationActive={false}
          />
        ))}
      </BarChart>
    </figure>
  );
}
