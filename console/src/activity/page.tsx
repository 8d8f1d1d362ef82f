import { Download } from '../evidence/download.tsx';
import { pathTo, usePlace } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Drawer } from '../parts/drawer.tsx';
import { PageHead } from '../parts/layout.tsx';
import { RunsLink } from '../runs/links.tsx';
import { ActivityChart } from './chart.tsx';
import { Decision } from './decision.tsx';
import { Decisions } from './decisions.tsx';
import { applied, filterIn } from './filter.ts';
import { Filters, useDraft } from './filters.tsx';

export function ActivityPage() {
  const { id, params } = usePlace();
  const { oversees } = useSession();
  const filter = filterIn(params);
  const [draft, setDraft] = useDraft(filter);
  const here = pathTo('activity', undefined, filter);
  return (
    <>
      <div className="listing">
        <PageHead
          title="Activity"
          about={oversees ? 'Every decision, as it is made.' : 'What was decided for your agents.'}
        >
          <Download filter={applied(filter)} />
          <RunsLink />
        </PageHead>
        <div className="stack">
          <ActivityChart filter={filter} draft={draft} />
          <section className="card" aria-label="Decisions">
            <Filters filter={filter} draft={draft} setDraft={setDraft} />
            <Decisions key={here} filter={filter} openId={id} />
          </section>
        </div>
      </div>
      {id && (
        <Drawer key={id} label="Decision" closeTo={here}>
          <Decision id={id} />
        </Drawer>
      )}
    </>
  );
}
