import type { Trait } from '../../../src/core/request/resolver.ts';
import type { ApprovalDetail } from '../../../src/server/views/contract.ts';
import { grouped } from '../lib/format.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Field, Fields, Section } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { Chips, Values } from '../parts/value.tsx';

const TRAITS: Record<Trait, string> = {
  outside: 'It reaches beyond the project.',
  recoverable: 'Something that it deletes or stops can be had back.',
  runs_later: 'It changes what runs later, outside any sandbox.',
  secrets: 'It would read a secret file among others.',
  unreadable: 'What it does cannot be told from its text.',
  unaccepted: 'The tool is new, or has changed since a person accepted it.',
};

/** What the call would bring about, and what the rules knew of it besides its arguments and facts. */
export function Circumstances({ request: { circumstances } }: { request: ApprovalDetail }) {
  const { verbs, traits, refunds, uses, obligations, run, confined, hints, claims, seen } = circumstances;
  const { oversees } = useSession();
  if (verbs.length === 0 && traits.length === 0) return null;
  return (
    <Section title="About the call">
      <Fields>
        <Field name="Kind">{verbs.join(', ')}</Field>
        <Field name="Take note">{traits.map((trait) => TRAITS[trait]).join(' ')}</Field>
        <Field name="Refunds">
          {refunds &&
            (oversees ? <Link to={pathTo('activity', refunds)}>An earlier payment</Link> : 'An earlier payment')}
        </Field>
        <Field name="Uses at most">
          {uses && <Text>{uses.map(({ amount, unit }) => `${grouped(amount)} ${unit}`).join(', ')}</Text>}
        </Field>
        <Field name="Must first">{obligations && <Chips items={obligations} />}</Field>
        <Field name="Sandbox">{run && (confined ? 'Confines this call' : 'None confines this call')}</Field>
        <Field name="Agent has seen">{seen && <Chips items={seen} />}</Field>
        <Field name="Hints">{hints.length > 0 && <Values fields={hints} />}</Field>
        <Field name="Its login">{claims.length > 0 && <Values fields={claims} />}</Field>
      </Fields>
    </Section>
  );
}
