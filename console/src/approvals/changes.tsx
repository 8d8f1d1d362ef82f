import type { ApprovalDetail, Change, Earlier, FactChangeView } from '../../../src/server/views/contract.ts';
import { Ago } from '../parts/figures.tsx';
import { Notice, Section } from '../parts/layout.tsx';
import { Subject } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';
import { useFolded, Value } from '../parts/value.tsx';
import { inPlainWords } from './arguments.tsx';

const OUTCOMES: Record<string, string> = {
  used: 'was approved',
  pending: 'is still pending',
  expired: 'expired',
  allow: 'was allowed',
  approval: 'needed approval',
  deny: 'was denied',
  outage: 'met an outage',
};

function WasAndNow({ before, after }: Pick<Change, 'before' | 'after'>) {
  return (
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
  );
}

export function FactChanges({ changes }: { changes: readonly FactChangeView[] }) {
  const [shown, more] = useFolded(changes, 5);
  return (
    <>
      <dl className="values changes">
        {shown.map(({ path, of, before, after, since, wasApproved }) => (
          <div key={`${of?.item} ${path}`}>
            <dt>
              <Text mono>{path}</Text>
              {of && (
                <small>
                  Item {of.item}: <Subject resources={of.resources} />
                </small>
              )}
              {since && (
                <small>
                  {wasApproved ? 'A person approved the old value' : 'The old value was first seen'}{' '}
                  <Ago time={since} />
                </small>
              )}
            </dt>
            <WasAndNow before={before} after={after} />
          </div>
        ))}
      </dl>
      {more}
    </>
  );
}

/** An amount differs every time. A bank account that differs is what an approver must not miss. */
export function FactsWarning({ changes }: { changes: readonly FactChangeView[] }) {
  if (changes.length === 0) return null;
  const from = changes.every(({ wasApproved }) => wasApproved) ? 'what a person last approved' : 'an earlier call';
  return (
    <Notice tone="warn" title={`Facts differ from ${from}. Check that the change is right.`}>
      <FactChanges changes={changes} />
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

function Changed({ change: { path, before, after } }: { change: Change }) {
  return (
    <div>
      <dt>
        <Text mono>{inPlainWords(path).filter(Boolean).join(': ')}</Text>
      </dt>
      <WasAndNow before={before} after={after} />
    </div>
  );
}

export function Changes({ earlier }: { earlier: Earlier | null }) {
  const [shown, more] = useFolded(earlier?.changes ?? [], 8);
  if (!earlier) return null;
  return (
    <Section title="What changed">
      <p className="muted">
        {shown.length > 0 ? 'These arguments differ' : 'No argument differs'} from a similar request{' '}
        <Ago time={earlier.time} />, which {OUTCOMES[earlier.outcome] ?? `was ${earlier.outcome}`}.
        {earlier.source === 'decision' && ' Only the arguments that its record keeps are compared.'}
      </p>
      {shown.length > 0 && (
        <dl className="values changes">
          {shown.map((change) => (
            <Changed key={change.path} change={change} />
          ))}
        </dl>
      )}
      {more}
    </Section>
  );
}
