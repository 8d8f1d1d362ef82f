import type { ApprovalDetail, Change, Earlier } from '../../../src/server/views/contract.ts';
import { Ago } from '../parts/figures.tsx';
import { Badge, Notice, Section } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { useFolded, Value } from '../parts/value.tsx';

const OUTCOMES: Record<string, string> = {
  used: 'was approved',
  pending: 'is still pending',
  expired: 'expired',
  allow: 'was allowed',
  approval: 'needed approval',
  deny: 'was denied',
  outage: 'met an outage',
};

/** An amount differs every time. A bank account that differs is what an approver must not miss. */
export function FactsWarning({ earlier }: { earlier: Earlier | null }) {
  const changed = earlier?.changes.filter((change) => change.in === 'facts' && change.before && change.after) ?? [];
  const paths = [...new Set(changed.map(({ path }) => path))];
  if (paths.length === 0) return null;
  return (
    <Notice tone="warn">
      <strong>Facts differ from the last similar request:</strong> <Text mono>{paths.slice(0, 5).join(', ')}</Text>
      {paths.length > 5 && ` and ${paths.length - 5} more`}
    </Notice>
  );
}

export function AsksAgain({ changed }: { changed: ApprovalDetail['changedFacts'] }) {
  if (!changed) return null;
  return (
    <p className="muted">
      This call was approved before, and asks again because of <Text mono>{changed.fields.join(', ')}</Text>.{' '}
      <Text>{changed.advice}</Text>
    </p>
  );
}

function Changed({ change: { in: part, of, path, before, after } }: { change: Change }) {
  return (
    <div>
      <dt>
        <Text mono>{path}</Text> {part === 'facts' && <Badge tone="warn">Fact</Badge>}
        {of && (
          <small>
            <Text>{of}</Text>
          </small>
        )}
      </dt>
      <dd className="change">
        <span className="before">
          <small>Was</small>
          <span>{before ? <Value field={before} /> : <i>not there</i>}</span>
        </span>
        <span className="after">
          <small>Now</small>
          <span>{after ? <Value field={after} /> : <i>not there</i>}</span>
        </span>
      </dd>
    </div>
  );
}

export function Changes({ earlier }: { earlier: Earlier | null }) {
  const [shown, more] = useFolded(earlier?.changes ?? [], 8);
  return (
    <Section title="What changed">
      {earlier ? (
        <p className="muted">
          {shown.length > 0 ? 'Since' : 'Nothing, since'} a similar request <Ago time={earlier.time} />, which{' '}
          {OUTCOMES[earlier.outcome] ?? `was ${earlier.outcome}`}.
          {earlier.source === 'decision' && ' Only the arguments that its record keeps are compared.'}
        </p>
      ) : (
        <p className="muted">No similar earlier request was found.</p>
      )}
      {shown.length > 0 && (
        <dl className="values changes">
          {shown.map((change) => (
            <Changed key={`${change.in} ${change.of} ${change.path}`} change={change} />
          ))}
        </dl>
      )}
      {more}
    </Section>
  );
}
