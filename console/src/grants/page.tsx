import { useState } from 'react';
import { useTyped } from '../lib/clock.ts';
import { pathTo, usePlace } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Choice, Opens } from '../parts/dialog.tsx';
import { Drawer } from '../parts/drawer.tsx';
import { Empty, PageHead } from '../parts/layout.tsx';
import { Tabs } from '../parts/links.tsx';
import { BlockButton, Blocks } from './blocks.tsx';
import { Grant } from './grant.tsx';
import { Inspections } from './inspections.tsx';
import { Issue } from './issue.tsx';
import { Templates } from './templates.tsx';
import { Tree } from './tree.tsx';

export function GrantsPage() {
  const { id, params } = usePlace();
  const { operates, oversees } = useSession();
  const view = params.get('view') ?? undefined;
  const views: [string, string][] = [
    ['', 'Tree'],
    ['consents', 'Consents'],
    ['blocks', 'Blocks'],
    ['inspections', 'Inspections'],
  ];
  const about = oversees
    ? 'Who may act for whom. A grant never allows more than its parent.'
    : 'What agents may do in your name.';
  return (
    <>
      <div className="listing">
        <PageHead title="Grants" about={about}>
          <Tabs page="grants" views={views.filter(([name]) => oversees || name !== 'blocks')} />
          <BlockButton when={view === 'blocks'} />
          <Opens name="Issue a grant" look="primary" when={operates && view !== 'blocks'}>
            {(close) => <Issue onClose={close} />}
          </Opens>
        </PageHead>
        <div className="card">
          {view === 'inspections' ? (
            <Inspections />
          ) : view === 'blocks' ? (
            <Blocks />
          ) : (
            <Grants key={view} isConsents={view === 'consents'} />
          )}
        </div>
        {view === 'consents' && <Templates />}
      </div>
      {id && (
        <Drawer key={id} label="Grant" closeTo={pathTo('grants', undefined, { view })}>
          <Grant id={id} />
        </Drawer>
      )}
    </>
  );
}

function Grants({ isConsents }: { isConsents: boolean }) {
  const { oversees } = useSession();
  const [text, setText] = useState('');
  const [hidesEnded, setHidesEnded] = useState(false);
  const search = useTyped(text.trim());
  const only = isConsents ? 'consents' : hidesEnded ? 'unended' : undefined;
  const none = isConsents ? (
    <Empty icon="key" title="No consents yet">
      <p>When a person lets an app act for them, it shows here, and can be revoked.</p>
    </Empty>
  ) : (
    <Empty icon="tree" title={oversees ? 'No grants yet' : 'Nothing is granted in your name'}>
      <p>A grant lets one agent act for one person, on certain resources, within a budget and for a time.</p>
    </Empty>
  );
  return (
    <>
      <div className="toolbar">
        <input
          type="search"
          aria-label="Find a grant"
          placeholder="Find a grant, agent or principal"
          maxLength={256}
          onChange={({ target }) => setText(target.value)}
        />
        {!isConsents && (
          <Choice
            type="checkbox"
            name="ended"
            label="Hide ended"
            onChange={({ target }) => setHidesEnded(target.checked)}
          />
        )}
        <p className="legend">
          <span className="spent">Spent</span>
          <span className="held">Held</span>
        </p>
      </div>
      <Tree
        key={`${only} ${search}`}
        search={search}
        only={only}
        empty={search || hidesEnded ? <Empty icon="search" title="No grant matches" /> : none}
      />
    </>
  );
}
