import { readableValue } from '../../../src/core/records/readable.ts';
import type { Why as Cause, Rule } from '../../../src/server/views/contract.ts';
import { counted } from '../lib/format.ts';
import { useSession } from '../lib/session.ts';
import { Badge, Field, Section } from '../parts/layout.tsx';
import { EFFECTS, RuleCard } from '../parts/rule.tsx';
import { LongText, Text } from '../parts/text.tsx';

const PLACES = { same: '', changed: ' (it has been changed since)', signed: ' (when it was signed)' };

/** What had a say in a verdict. `rules` give the descriptions and conditions of those that are rules. */
export function Why({ why, rules = [] }: { why: readonly Cause[]; rules?: readonly Rule[] }) {
  if (why.length === 0) return null;
  return (
    <Section title="Why">
      <ul className="stack">
        {why.map((cause) => {
          const { rule: named, detail = '', place } = cause;
          const rule = rules.find(({ name }) => name === named?.name) ?? { name: named?.name ?? detail };
          return (
            <RuleCard key={rule.name} rule={rule} badge={badgeOf(cause)}>
              <Field name="Written at">{place && <Text>{place.at + PLACES[place.is]}</Text>}</Field>
              <Parts cause={cause} />
            </RuleCard>
          );
        })}
      </ul>
    </Section>
  );
}

function badgeOf({ code }: Cause) {
  if (code === 'POLICY_ERROR') return <Badge tone="warn">Could not be evaluated</Badge>;
  return code === undefined ? EFFECTS.allow : code === 'APPROVAL_REQUIRED' ? EFFECTS.approval_required : EFFECTS.deny;
}

function Parts({ cause: { parts, count } }: { cause: Cause }) {
  const { project } = useSession();
  return (
    <>
      {parts.map(({ item, values }) => (
        <Field key={JSON.stringify([item, values])} name={item ? `Item ${item}` : 'This call'}>
          {values.length === 0
            ? item && 'It applies to this item.'
            : values.map(({ name, text }) => (
                <p key={`${name} ${text}`}>
                  <Text mono>{name}</Text>{' '}
                  {text === undefined ? (
                    'is missing'
                  ) : (
                    <>
                      is{' '}
                      <span className="literal">
                        <LongText>{readableValue(name, text, project)}</LongText>
                      </span>
                    </>
                  )}
                </p>
              ))}
        </Field>
      ))}
      <Field name="Also">{count > parts.length && `${counted(count - parts.length, 'more part')} of the call`}</Field>
    </>
  );
}
