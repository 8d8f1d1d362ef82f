import type { Counts, DecisionKind, PolicyEvent, PolicyView } from '../../../src/server/views/contract.ts';
import { grouped, inWords } from '../lib/format.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { KIND_ORDER, KINDS, KindBadge } from '../parts/badges.tsx';
import { Ago } from '../parts/figures.tsx';
import { Icon } from '../parts/icon.tsx';
import { Badge, Card, Table } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { useFolded } from '../parts/value.tsx';
import { Rules, Scope } from './bundle.tsx';

export type Released = PolicyView & { mode: 'bundles' };

export function Shadow({ view: { shadow, differences } }: { view: Released }) {
  if (!shadow) {
    return (
      <Card title="Shadow">
        <p className="card-note">
          None. <code>procura policy release --shadow</code> tries a version on live calls, and decides none of them.
        </p>
      </Card>
    );
  }
  return (
    <Card title={`Version ${shadow.version}`} aside={<Badge tone="info">In shadow</Badge>}>
      <Scope bundle={shadow} />
      {differences.length === 0 ? (
        <p className="card-note">
          {shadow.problem
            ? 'It did not differ while it could be used.'
            : 'It has differed on no call that it was tried on.'}
        </p>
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
      {shadow.policy && (
        <details className="card-fold">
          <summary>Its rules</summary>
          <Rules policy={shadow.policy} />
        </details>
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
            <td>{KINDS[kind].name}</td>
            <Share counts={before} kind={kind} label="Before" />
            <Share counts={after} kind={kind} label="Now" />
          </tr>
        ))}
      </Table>
    </Card>
  );
}

const ICONS = { signed: 'key', released: 'check', rolled_back: 'undo' } as const;

function headline({ type, versions, shadow }: PolicyEvent): string {
  const named = versions.length > 0 ? `version ${versions.join(' and ')}` : 'nothing';
  const what = `${named}${shadow === undefined ? '' : `, with ${shadow} in shadow`}`;
  return type === 'rolled_back' ? `Rolled back to ${what}` : `${inWords(type)} ${what}`;
}

export function History({ events }: { events: PolicyEvent[] }) {
  const [shown, more] = useFolded(events, 8);
  if (events.length === 0) return null;
  return (
    <Card title="History">
      <div className="section">
        <ol className="timeline">
          {shown.map((event) => (
            <li key={`${event.type} ${event.revision} ${event.versions}`}>
              <span className="node">
                <Icon name={ICONS[event.type]} />
              </span>
              <p>
                <strong>{headline(event)}</strong>
                <small>
                  <Ago time={event.time} />{' '}
                  <Text>
                    {['', event.by, event.reason]
                      .filter((part) => part !== undefined)
                      .join(' · ')
                      .trim()}
                  </Text>
                </small>
              </p>
            </li>
          ))}
        </ol>
        {more}
      </div>
    </Card>
  );
}
