import { useEffect, useRef } from 'react';
import type { TrialAnswer, TrialResult } from '../../../src/server/views/contract.ts';
import { Why } from '../activity/why.tsx';
import { sentence } from '../lib/messages.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { KINDS, KindBadge } from '../parts/badges.tsx';
import { Badge, Card, Notice } from '../parts/layout.tsx';
import { GrantLink } from '../parts/links.tsx';
import { Text } from '../parts/text.tsx';
import { Values } from '../parts/value.tsx';
import { keyOf, nameOf } from './version.tsx';

function titleOf(answer: TrialAnswer): string {
  const name = answer.number === undefined && answer.role ? 'The policy' : nameOf(answer);
  return `${name}${answer.role ? ` ${answer.role}` : ''}${answer.decidedIt ? ', which decided the call' : ''}`;
}

/** Versions agree if the call would fare the same, whichever rules see to it. */
const outcomeOf = ({ verdict }: TrialAnswer) => verdict && `${verdict.kind} ${verdict.obligations}`;

function headlineOf(answers: readonly TrialAnswer[]): string {
  const outcomes = new Set(answers.map(outcomeOf));
  if (outcomes.has(undefined)) return outcomes.size === 1 ? 'More is needed for a verdict' : 'Some versions need more';
  const kind = answers[0]?.verdict?.kind;
  if (outcomes.size > 1 || !kind) return 'The versions differ';
  return `${KINDS[kind].name}${answers.length > 1 ? ', under each version tried' : ''}`;
}

export function Answers({
  result,
  isStale,
  takesFocus,
}: {
  result: TrialResult;
  isStale: boolean;
  takesFocus: boolean;
}) {
  const { answers, lookedUp } = result;
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    if (!takesFocus) return;
    heading.current?.focus({ preventScroll: true });
    heading.current?.scrollIntoView();
  }, [takesFocus]);
  return (
    <section className="stack result" aria-label="Result">
      <h2 ref={heading} tabIndex={-1}>
        {headlineOf(answers)}
      </h2>
      {isStale && <Notice tone="warn">This is for the call as it was before you changed it. Try it again.</Notice>}
      <div className={answers.length > 1 ? 'answers' : 'narrow'}>
        {answers.map((answer) => (
          <Answer key={titleOf(answer)} answer={answer} />
        ))}
      </div>
      <div className="stack narrow">
        {lookedUp.length > 0 && (
          <Card title="What was looked up">
            <div className="section">
              {lookedUp.map((facts, at) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: an item has no identity but its place
                <Values key={at} fields={facts} />
              ))}
            </div>
          </Card>
        )}
        <Extent result={result} />
      </div>
    </section>
  );
}

function Answer({ answer }: { answer: TrialAnswer }) {
  const { verdict, open, digest } = answer;
  return (
    <Card
      title={titleOf(answer)}
      aside={verdict ? <KindBadge kind={verdict.kind} /> : <Badge tone="plain">No verdict</Badge>}
    >
      <div className="section">
        {verdict ? <Verdict verdict={verdict} /> : open && <Open open={open} />}
        {digest && <Link to={pathTo('policy', undefined, { version: keyOf(answer) })}>Read its rules</Link>}
      </div>
      {verdict && <Why why={verdict.why} rules={verdict.rules} />}
    </Card>
  );
}

function Verdict({ verdict }: { verdict: NonNullable<TrialAnswer['verdict']> }) {
  const { kind, meaning, reasons, rules, obligations, ledger } = verdict;
  const lines = [
    kind === 'allow' && rules.length === 0 && "No rule matches, so the policy's default applies.",
    ...reasons.map(sentence),
    ledger && `As things stand: ${ledger}.`,
    obligations.length > 0 && `It must first meet: ${obligations.join(', ')}.`,
  ].filter((line) => typeof line === 'string');
  return (
    <div>
      <strong>{meaning}</strong>
      {lines.map((line) => (
        <p key={line}>
          <Text>{line}</Text>
        </p>
      ))}
    </div>
  );
}

function Open({ open: { needs = [], needsFacts, lacks = [], invalid } }: { open: NonNullable<TrialAnswer['open']> }) {
  return (
    <>
      {needs.length > 0 && (
        <p>
          The record did not keep <Text mono>{needs.join(', ')}</Text>. Give {needs.length > 1 ? 'them' : 'it'} above,
          or tick “The call has nothing but these”.
        </p>
      )}
      {needsFacts && <p>The rules need the call's facts. Give them above, or try it as a new call to look them up.</p>}
      {lacks.length > 0 && (
        <p>
          The record does not say what <Text mono>{lacks.join(', ')}</Text> would have been. Try it as a new call.
        </p>
      )}
      {invalid && (
        <p>
          This is not a whole and valid call: <Text>{invalid}</Text>
        </p>
      )}
    </>
  );
}

function Extent({ result: { grant, isReplay, hasGivenFacts, lacksSchema, observe } }: { result: TrialResult }) {
  return (
    <Notice tone="plain" title="What this covers">
      {isReplay ? (
        <p>
          The rules, and the grant <GrantLink id={grant} /> as it was then. Sums are those on record, with your changes.
          It leaves out budgets, limits on calls, duplicates, approvals and any outside decision point, which could each
          change the answer.
        </p>
      ) : (
        <p>
          The rules, and the grant <GrantLink id={grant} /> with its budgets, duplicates, sums and approvals as they
          stand. A sum has only the calls made while a rule of its name was in force. The call has no login, so it has
          no claims.
        </p>
      )}
      {hasGivenFacts && <p>The facts are those in the form. None was looked up.</p>}
      {lacksSchema && <p>The arguments were not held against the schema of the tool's server.</p>}
      {observe && <p>This is what enforcing would do. Observe mode lets most calls run all the same.</p>}
    </Notice>
  );
}
