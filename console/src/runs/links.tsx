import type { RunList } from '../../../src/server/views/contract.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { Icon } from '../parts/icon.tsx';

/** Only where there is a run to see. */
export function RunsLink() {
  const { data } = useRead<RunList>('/console/api/runs?limit=1', { everyMs: SLOW_MS });
  if (!data?.runs.length) return null;
  return (
    <Link to={pathTo('runs')} className="button">
      <Icon name="agent" />
      Runs of coding agents
    </Link>
  );
}

/** To the place of a decision in its run. */
export const RunLink = ({ run, seq }: { run: string; seq: number }) => (
  <Link to={pathTo('runs', run, { at: String(seq) })}>See it in the timeline of its run</Link>
);
