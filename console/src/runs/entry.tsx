import { useEffect, useRef } from 'react';
import { readable } from '../../../src/core/records/readable.ts';
import type { CallState, PromptAnswer, TimelineEntry } from '../../../src/server/views/contract.ts';
import { dayOf, fullTime, grouped, secondOf } from '../lib/format.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Icon } from '../parts/icon.tsx';
import { Badge, type Tone } from '../parts/layout.tsx';
import { LongText, Text } from '../parts/text.tsx';
import { DraftRule } from './draft.tsx';
import { DEED_ORDER, DEEDS } from './words.ts';

type Call = Extract<TimelineEntry, { type: 'call' }>;
type Mask = Extract<TimelineEntry, { type: 'mask' }>;
type Some = { resources: readonly string[]; resourceCount: number };

const TOOLS: Record<string, string> = {
  'agent/shell': 'Command',
  'agent/search': 'Search',
  'agent/read': 'Read',
  'agent/list': 'List',
  'agent/edit': 'Edit',
  'agent/fetch': 'Fetch',
  'agent/web_search': 'Web search',
  'agent/delegate': 'Start a sub-agent',
  'agent/internal': 'The client’s own tool',
  'agent/connect': 'Connect',
  'agent/registry': 'Connect to a registry',
  'agent/other': 'Unknown tool',
};

const STATES: Record<CallState, [Tone, string]> = {
  done: ['good', 'Done'],
  allowed: ['good', 'Allowed'],
  failed: ['warn', 'Ran and failed'],
  asked: ['info', 'Asked'],
  refused: ['bad', 'Refused'],
};

const ANSWERS: Record<PromptAnswer['is'], string> = {
  pending: 'No answer is on record yet',
  approved: 'Approved',
  claimed: 'The client reports a yes at its own prompt, and that the call ran',
  rejected: 'Rejected',
  expired: 'The request expired with no answer on record',
  closed: 'The request was closed with no answer on record',
};

const STANDS = { run: ', for this run', longer: ', and for later calls too' };

const SECRETS: Record<Mask['masks'][number]['kind'], string> = {
  file: 'a value from the secret file',
  variable: 'the value of a secret variable',
  credential: 'a credential of the server',
  token: 'an API key or token',
  private_key: 'a private key',
};

/** What a command does, and what it would have done if it did not run. */
const TOUCHES = [
  ['read', 'Reads', 'Would read'],
  ['write', 'Changes', 'Would change'],
  ['host', 'Reaches', 'Would reach'],
] as const;

const toolOf = (tool = ''): string => (Object.hasOwn(TOOLS, tool) ? (TOOLS[tool] as string) : `MCP call ${tool}`);

export function Entry({ entry, isMarked, isNewDay }: { entry: TimelineEntry; isMarked: boolean; isNewDay: boolean }) {
  const { time, decisionId, subagent } = entry;
  const item = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (isMarked) item.current?.focus();
  }, [isMarked]);
  const deed = entry.type === 'mask' ? 'mask' : DEED_ORDER.find((each) => entry.deeds.includes(each));
  const [tone, state] = entry.type === 'mask' ? (['warn', 'Masked'] as const) : STATES[entry.state];
  const title = <Text>{entry.type === 'mask' ? 'A secret in a result' : toolOf(entry.tool)}</Text>;
  return (
    <li
      ref={item}
      className={subagent && 'delegated'}
      tabIndex={isMarked ? -1 : undefined}
      aria-current={isMarked || undefined}
    >
      <span className="node">
        <Icon name={deed ? DEEDS[deed].icon : 'minus'} />
      </span>
      <div>
        <p className="marks">
          <strong>{decisionId ? <Link to={pathTo('activity', decisionId)}>{title}</Link> : title}</strong>
          <Badge tone={tone}>{state}</Badge>
          {subagent && (
            <Link to={pathTo('grants', subagent.grant)}>
              Sub-agent <Text>{`${subagent.type} (${subagent.grant.slice(-4)})`}</Text>
            </Link>
          )}
          <time dateTime={time} title={fullTime(time)}>
            {isNewDay && `${dayOf(time)}, `}
            {secondOf(time)}
          </time>
        </p>
        {entry.type === 'mask' ? <Masked mask={entry} /> : <Called call={entry} />}
        {entry.isErased && <small>Its details were erased.</small>}
      </div>
    </li>
  );
}

/** A built-in tool that names no file or host has its subject as the last part of a resource. */
function Names({ resources, resourceCount }: Some) {
  const { project } = useSession();
  const names = resources.map((uri) =>
    uri.startsWith('mcp://agent/') ? readable(uri.replace(/.*\//, 'file:///')).slice(1) : readable(uri, project),
  );
  const more = resourceCount - names.length;
  const listed = names.map((name) => (name === '.' ? 'the project’s folder' : name)).join(', ');
  return <Text mono>{listed + (more > 0 ? ` and ${grouped(more)} more` : '')}</Text>;
}

function Subject({ tool, subject }: Pick<TimelineEntry, 'tool' | 'subject'>) {
  if (subject?.command !== undefined)
    return (
      <span className="mono">
        <LongText>{subject.command}</LongText>
      </span>
    );
  // A tool that declares no resource has one that only repeats its name.
  return subject && subject.resources[0] !== `mcp://${tool}` && <Names {...subject} />;
}

function Called({ call }: { call: Call }) {
  const { subject, state, causes, reasons, isObserved, rules, answer, approvalId, decisionId } = call;
  const isStopped = state === 'refused' || state === 'asked';
  return (
    <>
      <p>
        <Subject {...call} />
      </p>
      {subject.command !== undefined &&
        TOUCHES.map(
          ([deed, does, would]) =>
            subject.touched[deed].resourceCount > 0 && (
              <small key={deed}>
                {isStopped ? would : does} <Names {...subject.touched[deed]} />
              </small>
            ),
        )}
      {causes.length > 0 && (
        <p>
          {isObserved && 'Observe mode let it through. '}
          {causes.join(' ')}
        </p>
      )}
      {reasons && (
        <small>
          <Text>{reasons}</Text>
        </small>
      )}
      {rules.length > 0 && (
        <small>
          {rules.length > 1 ? 'Rules' : 'Rule'}: <Text>{rules.join(', ')}</Text>
        </small>
      )}
      {approvalId && !answer && state !== 'refused' && (
        <small>
          Under <Link to={pathTo('approvals', approvalId)}>an earlier approval</Link>
        </small>
      )}
      {answer && (
        <div className="prompt">
          <p>
            Procura asked. {ANSWERS[answer.is]}
            {answer.by && (
              <>
                {' '}
                by <Text>{answer.by}</Text>
              </>
            )}
            {answer.stands && STANDS[answer.stands]}.{' '}
            {answer.note && (
              <q>
                <Text>{answer.note}</Text>
              </q>
            )}{' '}
            {answer.is === 'pending' && <Link to={pathTo('approvals', approvalId)}>See the request</Link>}
          </p>
          {answer.is !== 'rejected' && decisionId && <DraftRule decisionId={decisionId} />}
        </div>
      )}
    </>
  );
}

function Masked({ mask }: { mask: Mask }) {
  const { project } = useSession();
  const kinds = mask.masks.map(({ kind, file }) =>
    file === undefined ? SECRETS[kind] : `${SECRETS[kind]} ${readable(`file://${encodeURI(file)}`, project)}`,
  );
  return (
    <>
      <p>
        The agent got a mask in place of <Text>{kinds.join(', ') || 'a secret'}</Text>.
      </p>
      {mask.tool && (
        <small>
          <Text>{toolOf(mask.tool)}</Text> <Subject {...mask} />
        </small>
      )}
    </>
  );
}
