import type { TemplateSummary } from '../../../src/server/views/contract.ts';
import { lengthInWords } from '../consent/words.ts';
import { useRead } from '../lib/queries.ts';
import { Card, Field } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { Terms } from './terms.tsx';

export function Templates() {
  const { data: templates = [] } = useRead<TemplateSummary[]>('/console/api/templates', { everyMs: false });
  if (templates.length === 0) return null;
  return (
    <Card title="Templates: the most that a person can give">
      {templates.map(({ name, description, actors, forMs, givers, terms, tools }) => (
        <details key={name} className="card-fold">
          <summary>
            <Text>{description ? `${name}: ${description}` : name}</Text>
          </summary>
          <div className="section">
            <Terms statement={terms} tools={tools}>
              <Field name="Lasts">Up to {lengthInWords(forMs)}</Field>
              <Field name="Given by">
                {givers && <Chips items={givers.map((id) => (id === '*' ? 'anyone who can log in' : id))} />}
              </Field>
              <Field name="Given to">{actors ? <Chips items={actors} /> : 'Any app'}</Field>
            </Terms>
          </div>
        </details>
      ))}
    </Card>
  );
}
