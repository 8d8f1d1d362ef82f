import type { Counts, DecisionKind, PolicyEvent, PolicyView } from '../../../src/server/views/contract.ts';
import { grouped, inWords } from '../lib/format.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { countedAs, KIND_ORDER, KindBadge } from '../parts/badges.tsx';
import { Ago } from '../parts/figures.tsx';
import { Icon } from '../parts/icon.tsx';
import { Badge, Card, Table } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { useFolded } from '../parts/value.tsx';
import { Scope, Served } from './bundle.tsx';
import { VersionLink } from './version.tsx';

export type Released = PolicyView & { mode: 'bundles' };

/** Only a shadow that runs can be said to have met calls. */
function silenceOf({ shadow, shadowing }: Released): string {
  if (!shadow || shadow.problem) return 'It is tried on no call now, and no difference is on record from before.';
  return shadowing?.hasCalls ? 'No difference is on record so far.' : 'No call has been put to it yet.';
}

export function Shadow({ view }: { view: Released }) {
  const { shadow, shadowing } = view;
  if (!shadowing) {
    return (
      <Card title="Shadow">
        <p className="card-note">
          None. <code>procura policy release --shadow</code> tries a version on live calls, and decides none of them.
        </p>
      </Card>
    );
  }
  const { version, differences } = shadowing;
  const state = shadow?.problem ? (
    <Badge tone="warn">Shadow has stopped</Badge>
  ) : (
    <Badge tone={shadow ? 'info' : 'plain'}>{shadow ? 'In shadow' : 'No longer in shadow'}</Badge>
  );
  return (
    <Card title={`Version ${version}`} aside={state}>
      {shadow && <Scope bundle={shadow} />}
      {differences.length === 0 ? (
        <p className="card-note">{silenceOf(view)}</p>
      ) : (
        <Table label="Where the shadow differs" columns={['Difference', 'Would become', 'Decisions']}>
          {differences.map(({ change, looser, tool, from, to, decisions, example }) => (
            <tr key={`${change} ${tool} ${from} ${to}`}>
              <td>
                <Link to={pathTo('activity', example)}>{inWords(change)}</Link>{' '}
                {looser && <Badge tone="warn">Looser</Badge>}
                <small>
                  <Text>{tool}</Text>
                </small>
              </td>
              <td data-label="Change">
                <span className="marks">
                  <KindBadge kind={from} /> <Icon name="arrow" /> <KindBadge kind={to} />
                </span>
              </td>
              <td data-label="Decisions" className="figure">
                {grouped(decisions)}
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function Share({ counts, kind, label }: { counts: Counts; kind: DecisionKind; label: string }) {
  const all = KIND_ORDER.reduce((total, each) => total + counts[each], 0);
  return (
    <td data-label={label}>
      <span>
        {grouped(counts[kind])} {all > 0 && <span className="muted">· {Math.round((100 * counts[kind]) / all)}%</span>}
      </span>
    </td>
  );
}

export function Outcomes({ view: { before, after } }: { view: Released }) {
  return (
    <Card title="Decisions under each release">
      <Table label="Decisions under each release" columns={['Outcome', 'The one before', 'This one']}>
        {KIND_ORDER.map((kind) => (
          <tr key={kind}>
            <td>{countedAs(kind)}</td>
            <Share counts={before} kind={kind} label="Before" />
            <Share counts={after} kind={kind} label="Now" />
          </tr>
        ))}
      </Table>
    </Card>
  );
}

const ICONS = { signed: 'key', released: 'check', rolled_back: 'undo' } as const;

/** A release changes either what is in force, or the shadow. */
function Headline({ event, events }: { event: PolicyEvent; events: PolicyEvent[] }) {
  const { seq, type, version, serving, shadow } = event;
  if (version !== undefined)
    return (
      <>
        <VersionLink version={version} /> signed
      </>
    );
  const versions = [...new Set(serving.map((each) => each.version))];
  if (type === 'rolled_back') return `Rolled back to version ${versions.join(' and ')}`;
  const before = events.find((each) => each.seq < seq && each.type !== 'signed');
  if (shadow && !before) return 'Released';
  const isShadow = shadow && JSON.stringify(before?.serving) === JSON.stringify(serving);
  return isShadow ? `Released version ${shadow.version} in shadow` : `Released version ${versions[0]}`;
}

export function History({ events }: { events: PolicyEvent[] }) {
  const [shown, more] = useFolded(events, 8);
  if (events.length === 0) return null;
  return (
    <Card title="History">
      <div className="section">
        <ol className="timeline">
          {shown.map((event) => (
            <li key={event.seq}>
              <span className="node">
                <Icon name={ICONS[event.type]} />
              </span>
              <div>
                <strong>
                  <Headline event={event} events={events} />
                </strong>
                {event.type !== 'signed' && <Served {...event} />}
                <small>
                  <Ago time={event.time} />{' '}
                  <Text>
                    {['', event.by, event.reason]
                      .filter((part) => part !== undefined)
                      .join(' · ')
                      .trim()}
                  </Text>
                </small>
              </div>
            </li>
          ))}
        </ol>
        {more}
      </div>
    </Card>
  );
}
