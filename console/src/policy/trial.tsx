import { useQuery } from '@tanstack/react-query';
import { type SubmitEvent, useState } from 'react';
import type { PolicyView, TrialBody, TrialForm, TrialResult } from '../../../src/server/views/contract.ts';
import { type ApiError, post } from '../lib/api.ts';
import { useRead } from '../lib/queries.ts';
import { Link, pathTo, queryOf, usePlace } from '../lib/router.tsx';
import { KindBadge } from '../parts/badges.tsx';
import { Button } from '../parts/button.tsx';
import { Choice, enteredIn, Input, Lines, Select } from '../parts/dialog.tsx';
import { Instant } from '../parts/figures.tsx';
import { Card, Notice, PageHead } from '../parts/layout.tsx';
import { Loaded, Loading, Problem } from '../parts/loaded.tsx';
import { spelled, Text } from '../parts/text.tsx';
import { Answers } from './answers.tsx';
import { keyOf, usePolicy, useVersions, VersionSelect } from './version.tsx';

const PATH = '/console/api/policy/try';

type Recorded = NonNullable<TrialForm['recorded']>;

export function TrialPage() {
  const decision = usePlace().params.get('decision') ?? undefined;
  const form = useRead<TrialForm>(PATH + queryOf({ decision }), { everyMs: false });
  const policy = usePolicy();
  return (
    <>
      <PageHead title="What if?" about="Try a call. No tool runs, nothing is reserved, and nobody is asked to approve.">
        <Link to={pathTo('policy')} className="button">
          Overview
        </Link>
      </PageHead>
      <Loaded query={form}>
        {(form) => <Loaded query={policy}>{(view) => <Trial key={decision} form={form} view={view} />}</Loaded>}
      </Loaded>
    </>
  );
}

function bodyOf(form: HTMLFormElement, recorded: Recorded | undefined): TrialBody {
  const entered = enteredIn(form);
  const [args, facts, hints, purpose, version] = ['args', 'facts', 'hints', 'purpose', 'version'].map(entered);
  const [confined, whole, now] = ['confined', 'whole', 'now'].map((name) => entered(name) !== undefined);
  const call = { grant: entered('grant') ?? '', tool: entered('tool') ?? '', args, facts, hints, purpose, confined };
  return { ...call, version, decision: recorded?.decisionId, whole, now };
}

function asRecorded({ decisionId, grant = '', tool, args, facts, hints, purpose, confined }: Recorded): TrialBody {
  return { decision: decisionId, grant, tool, args, facts, hints, purpose, confined };
}

function Trial({ form, view }: { form: TrialForm; view: PolicyView }) {
  const { recorded } = form;
  const version = usePlace().params.get('version') ?? undefined;
  const isReplayable = recorded !== undefined && !recorded.unreplayable;
  const [asked, setAsked] = useState<{ turn: number; body: TrialBody | undefined }>({
    turn: 0,
    body: isReplayable ? { ...asRecorded(recorded), version } : undefined,
  });
  const [isChanged, setChanged] = useState(false);
  const result = useQuery({
    queryKey: [PATH, asked],
    queryFn: () =>
      post<TrialResult>(PATH, asked.body).catch((error: ApiError) => {
        throw error.status === 0 ? new Error('The server did not answer.') : error;
      }),
    enabled: asked.body !== undefined,
    staleTime: 'static',
    gcTime: 0,
    retry: false,
  });
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    setAsked({ turn: asked.turn + 1, body: bodyOf(event.currentTarget, recorded) });
    setChanged(false);
  }
  return (
    <div className="stack">
      <form className="trial narrow" onSubmit={submit} onChange={() => setChanged(true)}>
        <Card title={recorded ? 'Replay a recorded call' : 'The call'}>
          {recorded && <Origin recorded={recorded} />}
          <div className="section">
            <Call form={form} view={view} version={version} />
            <div className="buttons">
              <Button type="submit" look="primary">
                Try it
              </Button>
            </div>
          </div>
        </Card>
      </form>
      <Problem error={result.error} />
      {result.isLoading && <Loading />}
      {result.data && <Answers result={result.data} isStale={isChanged} takesFocus={asked.turn > 0} />}
    </div>
  );
}

function Origin({ recorded }: { recorded: Recorded }) {
  const { decisionId, time, kind, meaning, wasApproved, wasObserved, workedOut, unreplayable } = recorded;
  return (
    <div className="section">
      <p>
        <Link to={pathTo('activity', decisionId)}>
          The call of <Instant time={time} />
        </Link>{' '}
        <KindBadge kind={kind} /> {meaning} {wasApproved && 'A person had approved it.'}
        {wasObserved && 'Observe mode let it run.'}
      </p>
      <Notice tone={unreplayable ? 'warn' : 'plain'}>
        {unreplayable && `It cannot be replayed, since ${unreplayable}. You can try it as a new call. `}A record keeps
        only the arguments that were read, so the call may have had others.{' '}
        {workedOut.length > 0 && (
          <>
            These were worked out from the rest of the record: <Text>{workedOut.join(', ')}</Text>.
          </>
        )}
      </Notice>
    </div>
  );
}

const rowsFor = (text = '') => Math.min(14, Math.max(4, text.split('\n').length + 1));

function Call({ form, view, version }: { form: TrialForm; view: PolicyView; version: string | undefined }) {
  const { tools, grants, hasCodingAgent, recorded } = form;
  const versions = useVersions(view) ?? [];
  const [chosen, choose] = useState(version ?? '');
  const [action, setAction] = useState(recorded?.tool ?? tools[0]?.tool);
  const [isNew, setNew] = useState(!recorded || recorded.unreplayable !== undefined);
  const { reads = [], each, facts = [] } = tools.find(({ tool }) => tool === action) ?? {};
  const needed =
    reads.length > 0 ? ` The tool reads ${reads.join(', ')}${each ? `, in each of the list ${each}` : ''}.` : '';
  const named = `By name, such as {"${facts[0]}": {…}}${each ? ', or a list with such a set for each item' : ''}.`;
  return (
    <>
      <div className="pair wide">
        <Input
          name="grant"
          label="Grant or agent"
          list="grants"
          defaultValue={recorded?.grant}
          readOnly={!isNew}
          required
        />
        <datalist id="grants">
          {grants.map(({ id, actor }) => (
            <option key={id} value={id} label={spelled(actor)} />
          ))}
        </datalist>
        {recorded ? (
          <Input name="tool" label="Tool" value={action} readOnly />
        ) : (
          <Select name="tool" label="Tool" value={action} onChange={({ target }) => setAction(target.value)} required>
            {tools.map(({ tool }) => (
              <option key={tool} value={tool}>
                {spelled(tool)}
              </option>
            ))}
          </Select>
        )}
      </div>
      <Lines
        name="args"
        label="Arguments"
        hint={`In JSON, as the agent would send them.${needed}`}
        defaultValue={recorded?.args}
        placeholder="{}"
        rows={rowsFor(recorded?.args)}
        spellCheck={false}
        autoCapitalize="off"
      />
      {(facts.length > 0 || recorded?.facts) && (
        <Lines
          name="facts"
          label="Facts"
          hint={
            isNew
              ? `Leave this empty to look them up. ${named}`
              : 'They stay as they are here, whichever argument you change.'
          }
          defaultValue={recorded?.facts}
          rows={recorded?.facts ? rowsFor(recorded.facts) : 2}
          spellCheck={false}
          autoCapitalize="off"
        />
      )}
      {recorded && (
        <Choice
          type="checkbox"
          name="whole"
          label="The call has nothing but these"
          hint="What is left out above counts as not sent."
        />
      )}
      {recorded && !recorded.unreplayable && (
        <Choice
          type="checkbox"
          name="now"
          label="As a new call, made now"
          hint="Under the grant as it stands, with budgets, duplicates and sums."
          onChange={({ target }) => setNew(target.checked)}
        />
      )}
      {hasCodingAgent && (
        <Choice type="checkbox" name="confined" label="In the sandbox" defaultChecked={recorded?.confined} />
      )}
      <VersionSelect
        name="version"
        label="Compare with version"
        hint="The policy in force is always tried, and so is a shadow that runs."
        view={view}
        versions={versions}
        value={versions.some((each) => keyOf(each) === chosen) ? chosen : ''}
        onChange={({ target }) => choose(target.value)}
      >
        <option value="">No other</option>
      </VersionSelect>
      <details open={recorded?.hints !== undefined}>
        <summary>More</summary>
        <div className="pair wide">
          <Input
            name="purpose"
            label="Purpose"
            defaultValue={recorded?.purpose}
            placeholder="The grant's, if it has one"
          />
          <Lines
            name="hints"
            label="Hints"
            defaultValue={recorded?.hints}
            placeholder='{"risk": 0.9}'
            spellCheck={false}
          />
        </div>
      </details>
    </>
  );
}
