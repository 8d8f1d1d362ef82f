import { useEffect, useState } from 'react';
import type { PolicyView } from '../../../src/server/views/contract.ts';
import { post } from '../lib/api.ts';
import { Link, pathTo, usePlace } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Confirm, type Entered, Input, Opens } from '../parts/dialog.tsx';
import { Field, Fields, Notice, PageHead } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Text } from '../parts/text.tsx';
import { BundleCard, Served } from './bundle.tsx';
import { Findings } from './findings.tsx';
import { History, Outcomes, type Released, Shadow } from './release.tsx';
import { Rules } from './rules.tsx';
import { TrialPage } from './trial.tsx';
import { usePolicy } from './version.tsx';

/** An address with one of these shows that version's rules alone. */
const NAMING = ['digest', 'version', 'rule'];

export function PolicyPage() {
  const { id, params } = usePlace();
  const scene = [id, ...NAMING.map((name) => params.get(name))].join();
  useEffect(() => {
    if (scene) scrollTo(0, 0);
  }, [scene]);
  return id === 'try' ? <TrialPage /> : <Overview />;
}

function Overview() {
  const { operates, oversees } = useSession();
  const { params } = usePlace();
  const query = usePolicy();
  const view = query.data;
  const isReading = NAMING.some((name) => params.has(name));
  return (
    <>
      <PageHead title="Policy" about="The rules that decide calls, and how they came to be in force.">
        {isReading && (
          <Link to={pathTo('policy')} className="button">
            Overview
          </Link>
        )}
        {oversees && (
          <Link to={pathTo('policy', 'try')} className="button">
            What if?
          </Link>
        )}
        {view?.mode === 'bundles' && (
          <Opens name="Roll back" look="wary" when={operates && !isReading && view.rollback !== null}>
            {(close) => <Rollback view={view} onClose={close} />}
          </Opens>
        )}
      </PageHead>
      <Loaded query={query}>
        {(view) => (
          <div className="stack">
            <Problems view={view} />
            <div className={view.mode === 'bundles' && !isReading ? 'halves policy' : 'stack narrow'}>
              <div className="stack">
                {!isReading && <Findings />}
                {!isReading && view.mode === 'bundles' && <Releases view={view} />}
              </div>
              <Rules view={view} />
              {view.mode === 'plain' && (
                <Notice tone="plain">
                  A change to a policy file takes effect within a second. Each text that has decided a call is kept as a
                  version. Releases, a shadow and rollback come with signed bundles: see{' '}
                  <code>procura policy sign</code>.
                </Notice>
              )}
            </div>
          </div>
        )}
      </Loaded>
    </>
  );
}

const Problems = ({ view: { problems, mode } }: { view: PolicyView }) =>
  problems.length > 0 && (
    <Notice tone="bad" title="Calls are being refused">
      {problems.map((problem) => (
        <p key={problem}>
          <Text>{problem}</Text>
        </p>
      ))}
      {mode === 'plain' ? (
        <p>No earlier text stands in for the policy. Calls go on once this is mended.</p>
      ) : (
        <p>
          Nothing is in force until you run <code>procura policy release</code>.
        </p>
      )}
    </Notice>
  );

function Releases({ view }: { view: Released }) {
  return (
    <>
      {view.serving.map((bundle) => (
        <BundleCard key={`${bundle.version} ${bundle.tools} ${bundle.riskClasses}`} bundle={bundle} />
      ))}
      <Shadow view={view} />
      {view.revision !== null && <Outcomes view={view} />}
      <History events={view.history} />
    </>
  );
}

function Rollback({ view, onClose }: { view: Released; onClose(): void }) {
  // It keeps to the release that it opened on, and the server refuses it if there has been another since.
  const [{ revision, serving, shadow, rollback }] = useState(view);
  async function change(entered: Entered) {
    await post('/console/api/policy/rollback', { revision, reason: entered('reason') });
    return 'Policy rolled back';
  }
  return (
    <Confirm title="Roll back the latest release" action="Roll back" isDangerous change={change} onClose={onClose}>
      <p>The release before it decides every call from now on.</p>
      <Fields>
        <Field name="Now">
          <Served serving={serving} shadow={shadow} />
        </Field>
        <Field name="Afterwards">{rollback && <Served {...rollback} />}</Field>
      </Fields>
      <Input name="reason" label="Reason" hint="Optional. It is kept as evidence." />
    </Confirm>
  );
}
