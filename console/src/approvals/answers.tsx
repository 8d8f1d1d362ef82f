import type { Said } from '../../../src/server/views/contract.ts';
import { Instant } from '../parts/figures.tsx';
import { Badge } from '../parts/layout.tsx';
import { LongText, Text } from '../parts/text.tsx';

function Means({ answer: { passkey, via } }: { answer: Said }) {
  if (via) return ', in Slack';
  if (!passkey) return passkey === '' && ', with a passkey';
  return (
    <>
      , with the passkey “<Text>{passkey}</Text>”
    </>
  );
}

/** Who said what to a request, when, and how. */
export function Answers({ answers }: { answers: readonly Said[] }) {
  if (answers.length === 0) return null;
  return (
    <ol className="stack tight said" aria-label="Answers">
      {answers.map((answer) => (
        <li key={`${answer.by} ${answer.at} ${answer.said}`}>
          <p>
            {answer.said === 'approved' ? <Badge tone="good">Approved</Badge> : <Badge tone="bad">Rejected</Badge>} by{' '}
            <Text>{answer.by}</Text> on <Instant time={answer.at} />
            <Means answer={answer} />
          </p>
          {answer.note && (
            <blockquote>
              <LongText>{answer.note}</LongText>
            </blockquote>
          )}
        </li>
      ))}
    </ol>
  );
}
