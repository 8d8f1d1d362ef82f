import type { Field } from '../../../src/server/views/contract.ts';
import { Section } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { useFolded, Values } from '../parts/value.tsx';

/** A member of an object in a list, as in a batch. A key that could be taken for this is quoted, and so does not match. */
const IN_LIST = /^([\w.-]+)\[(\d+)\]\.(.+)$/s;

export function inPlainWords(path: string): [place: string, name: string] {
  const [, list, index, name] = IN_LIST.exec(path) ?? [];
  return name ? [`${list}, item ${Number(index) + 1}`, name] : ['', path];
}

/** The call's own come first, and then each item of a list under its number. */
export function Arguments({ fields, title = 'Arguments' }: { fields: readonly Field[]; title?: string }) {
  const places = new Map<string, Field[]>([['', []]]);
  for (const field of fields) {
    const [place, path] = inPlainWords(field.path);
    places.set(place, [...(places.get(place) ?? []), { ...field, path }]);
  }
  const [shown, more] = useFolded(
    [...places].filter(([, own]) => own.length > 0 || fields.length === 0),
    25,
  );
  return (
    <Section title={title}>
      <div id="arguments" className="stack tight">
        {shown.map(([place, own]) => (
          <div key={place}>
            {place && (
              <small>
                <Text>{place}</Text>
              </small>
            )}
            <Values fields={own} />
          </div>
        ))}
        {more}
      </div>
    </Section>
  );
}
