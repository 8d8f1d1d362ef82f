import type { Item } from '../../../src/server/views/contract.ts';
import { Money } from './figures.tsx';
import { Section } from './layout.tsx';
import { Resources } from './subject.tsx';
import { useFolded, Values } from './value.tsx';

/** What a call touches, or each item of a batch, with what the systems of record say of it. */
export function Items({ items }: { items: readonly Item[] }) {
  const [shown, more] = useFolded(items, 20);
  if (items.length === 0) return null;
  return (
    <Section title="Resources and facts">
      <ol className="stack">
        {shown.map(({ resources, money, facts }, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: an item has no identity but its place
          <li key={index} className="stack tight">
            <div className="spread">
              <Resources uris={resources} />
              {money && <Money {...money} />}
            </div>
            {facts.length > 0 && <Values fields={facts} />}
          </li>
        ))}
      </ol>
      {more}
    </Section>
  );
}
