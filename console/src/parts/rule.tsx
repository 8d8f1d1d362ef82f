import type { ReactNode } from 'react';
import type { Rule } from '../../../src/server/views/contract.ts';
import { counted } from '../lib/format.ts';
import { Link } from '../lib/router.tsx';
import { Badge, Field, Fields } from './layout.tsx';
import { Text } from './text.tsx';
import { Chips } from './value.tsx';

export const EFFECTS = {
  allow: <Badge tone="good">Allows</Badge>,
  deny: <Badge tone="bad">Denies</Badge>,
  approval_required: <Badge tone="info">Asks for approval</Badge>,
};

const LISTS = {
  tools: 'Tools',
  commands: 'Commands',
  verbs: 'Verbs',
  resources: 'Resources',
  except: 'Except',
  actors: 'Actors',
  obligations: 'Obligations',
};

/** The keys of a rule's `approval`, in words. */
const TERMS: Record<string, (value: unknown) => string | false> = {
  quorum: (count) => counted(Number(count), 'approval'),
  approvers: (people) => `from ${[people].flat().join(', ')}`,
  exclude_principal: (isSo) => isSo === true && 'not from the principal',
  passkey: (isSo) => isSo === true && 'with a passkey',
  standing: (length) =>
    length !== false && `may stand${length === true ? '' : length === 'always' ? ' always' : ` for ${length}`}`,
  ttl: (length) => `open for ${length}`,
};

const Condition = ({ name, source }: { name: string; source: string | undefined }) => (
  <Field name={name}>{source && <Text mono>{source.trim().replace(/\n\s*/g, ' ')}</Text>}</Field>
);

interface Props {
  rule: Pick<Rule, 'name'> & Partial<Rule>;
  badge?: ReactNode;
  /** Where its name links to. */
  to?: string;
  /** Fields that stand in place of the rule's scope and terms. */
  children?: ReactNode;
}

export function RuleCard({ rule, badge, to, children }: Props) {
  const terms = Object.entries(rule.approval ?? {})
    .map(([key, value]) => TERMS[key]?.(value) ?? `${key}: ${value}`)
    .filter(Boolean);
  return (
    <li className="rule">
      <div className="spread">
        <strong>
          {to ? (
            <Link to={to}>
              <Text>{rule.name}</Text>
            </Link>
          ) : (
            <Text>{rule.name}</Text>
          )}
        </strong>
        {children ? badge : rule.effect && EFFECTS[rule.effect]}
      </div>
      {rule.description && (
        <p className="muted">
          <Text>{rule.description.trim()}</Text>
        </p>
      )}
      <Fields>
        <Condition name="When" source={rule.when} />
        <Condition name="Unless" source={rule.unless} />
        {children ?? (
          <>
            {Object.entries(LISTS).map(([key, name]) => {
              const items = rule[key as keyof typeof LISTS];
              return (
                <Field key={key} name={name}>
                  {items && <Chips items={items} />}
                </Field>
              );
            })}
            <Field name="Overridable">{rule.overridable && 'An exception can lift it'}</Field>
            <Field name="Terms">{terms.length > 0 && <Text>{terms.join('; ')}</Text>}</Field>
          </>
        )}
      </Fields>
    </li>
  );
}
