import type { RunList, RunSummary } from '../../../src/server/views/contract.ts';
import { counted } from '../lib/format.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { Link, pathTo, queryOf, usePlace } from '../lib/router.tsx';
import { Ago, Instant } from '../parts/figures.tsx';
import { Back, Empty, PageHead, Table } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { Run } from './run.tsx';
import { DEEDS, guardOf, titleOf } from './words.ts';

const LISTED = ['command', 'write', 'prompt', 'refusal', 'mask'] as const;

export function RunsPage() {
  const { id, params } = usePlace();
  return id === undefined ? <Runs before={params.get('before') ?? undefined} /> : <Run key={id} id={id} />;
}

function Runs({ before }: { before: string | undefined }) {
  const query = useRead<RunList>(`/console/api/runs${queryOf({ before })}`, { everyMs: SLOW_MS });
  return (
    <div className="runs">
      <Back to={pathTo('activity')}>Activity</Back>
      <PageHead title="Runs" about="What a coding agent did, one run at a time." />
      <section className="card" aria-label="Runs">
        <Loaded query={query}>
          {({ runs, older }) => (
            <>
              {runs.length === 0 ? (
                <Empty icon="agent" title="No runs">
                  <p>
                    Start a coding agent with <code>procura run claude</code>, and it appears here.
                  </p>
                </Empty>
              ) : (
                <Table label="Runs" columns={['Client', 'Project', 'Started', 'Calls']}>
                  {runs.map((run) => (
                    <Row key={run.run} run={run} />
                  ))}
                </Table>
              )}
              {(before !== undefined || older !== null) && (
                <p className="card-note buttons">
                  {before !== undefined && <Link to={pathTo('runs')}>Latest runs</Link>}
                  {older !== null && <Link to={pathTo('runs', undefined, { before: String(older) })}>Older runs</Link>}
                </p>
              )}
            </>
          )}
        </Loaded>
      </section>
    </div>
  );
}

function Row({ run }: { run: RunSummary }) {
  const { project, startedAt, lastAt, counts } = run;
  const some = LISTED.filter((deed) => counts[deed] > 0).map((deed) => counted(counts[deed], DEEDS[deed].one));
  return (
    <tr>
      <td>
        <Link to={pathTo('runs', run.run)} className="covering">
          <Text>{titleOf(run)}</Text>
        </Link>
        <small>
          <Text>{run.run}</Text>
        </small>
      </td>
      <td>
        {project === undefined ? 'Erased' : <Text>{project.slice(project.lastIndexOf('/') + 1)}</Text>}
        <small>{guardOf(run)}</small>
      </td>
      <td>
        <Instant time={startedAt} />
        {lastAt && (
          <small>
            Last call <Ago time={lastAt} />
          </small>
        )}
      </td>
      <td>
        {counted(counts.entry - counts.mask, 'call')}
        <small>{some.join(', ')}</small>
      </td>
    </tr>
  );
}
