import type { Chart, Counts, DecisionKind } from '../../../src/server/views/contract.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { isRefusal } from '../lib/api.ts';
import { dayOf, grouped, minuteOf, span } from '../lib/format.ts';
import { describePeriod } from '../lib/period.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo, queryOf } from '../lib/router.tsx';
import { countedAs, KIND_ORDER } from '../parts/badges.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { applied, type Filter } from './filter.ts';

const RANGES = ['1h', '24h', '7d', '30d', undefined];

const sum = (counts: Counts, kinds: DecisionKind[]) => kinds.reduce((total, kind) => total + counts[kind], 0);

/** A round number at or above `most`, whose half is whole. */
function ceilingOf(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return unit * 2 * Math.max(1, Math.ceil(most / unit / 2));
}

/** Its links carry the `draft`, so that a click applies what has been typed too. */
export function ActivityChart({ filter, draft }: { filter: Filter; draft: Filter }) {
  const offset = String(new Date().getTimezoneOffset());
  const path = `/console/api/activity/chart${queryOf({ ...applied(filter), kind: undefined, offset })}`;
  const query = useRead<Chart>(path, { everyMs: filter.q ? 30_000 : 5000 });
  const to = (change: Filter) => pathTo('activity', undefined, { ...draft, ...change });
  const period = describePeriod(filter);
  // The list says what is wrong with the filter.
  if (isRefusal(query.error)) return null;
  return (
    <section className="card chart" aria-label="Decisions over time">
      <div className="spread">
        <nav className="totals" aria-label="Outcome">
          {KIND_ORDER.map((kind) => (
            <Link
              key={kind}
              to={to({ kind: kind === filter.kind ? undefined : kind })}
              aria-current={kind === filter.kind || undefined}
            >
              <span className="legend">
                <span className={kind}>{countedAs(kind)}</span>
              </span>
              <strong>{query.data ? grouped(query.data.totals[kind]) : '–'}</strong>
            </Link>
          ))}
        </nav>
        <nav className="tabs" aria-label="Range">
          {RANGES.map((each) => (
            <Link
              key={each ?? 'all'}
              to={to({ since: each, until: undefined })}
              aria-current={(each === filter.since && !filter.until) || undefined}
            >
              {each ?? 'All'}
            </Link>
          ))}
        </nav>
      </div>
      <small>
        <Text>{period}</Text>
      </small>
      <div className="canvas">
        <Loaded query={query}>
          {(chart) => (
            <Bars
              chart={chart}
              period={period}
              isUpToNow={!filter.until}
              kinds={KIND_ORDER.filter((kind) => kind === (filter.kind ?? kind))}
            />
          )}
        </Loaded>
      </div>
    </section>
  );
}

interface Drawn {
  chart: Chart;
  kinds: DecisionKind[];
  period: string;
  isUpToNow: boolean;
}

function Bars({ chart: { buckets, bucketMs, totals }, kinds, period, isUpToNow }: Drawn) {
  const top = ceilingOf(Math.max(...buckets.map((bucket) => sum(bucket, kinds))));
  const inWords = (counts: Counts) => kinds.map((kind) => `${countedAs(kind)} ${grouped(counts[kind])}`).join(', ');
  const tickOf = buckets.length * bucketMs > 2 * DAY_MS ? dayOf : minuteOf;
  const ticks = [
    ...new Set([0, 1, 2, 3].flatMap((quarter) => buckets[Math.floor((quarter * buckets.length) / 4)]?.start ?? [])),
  ];
  return (
    <div className="plot">
      <div className="y-axis" aria-hidden="true">
        <span>{grouped(top)}</span>
        <span>{grouped(top / 2)}</span>
        <span>0</span>
      </div>
      <svg
        viewBox={`0 0 ${buckets.length} 100`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${period}: ${inWords(totals)}`}
      >
        <path d={[0, 50, 100].map((y) => `M0 ${y}H${buckets.length}`).join('')} />
        {buckets.map((bucket, x) => (
          <g key={bucket.start}>
            <title>{`${span(bucketMs)} from ${dayOf(bucket.start)}, ${minuteOf(bucket.start)}: ${inWords(bucket)}`}</title>
            <rect className="lane" x={x} width="1" height="100" />
            {kinds.map((kind, index) => (
              <rect
                key={kind}
                className={kind}
                x={x + 0.14}
                width="0.72"
                y={100 - (100 * sum(bucket, kinds.slice(0, index + 1))) / top}
                height={(100 * bucket[kind]) / top}
              />
            ))}
          </g>
        ))}
      </svg>
      <div className="x-axis" aria-hidden="true">
        {ticks.map((start) => (
          <span key={start}>{tickOf(start)}</span>
        ))}
        <span>{isUpToNow && 'now'}</span>
      </div>
    </div>
  );
}
