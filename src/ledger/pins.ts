import type { Author } from '../core/records/record.ts';
import type { Digest } from '../util/json.ts';
import { byId, type Operation } from './books.ts';
import type { Tables } from './rows/tables.ts';

/** Gives the definition that a tool is held to. The first stays, unless an operator has `accepted` this one for everybody. */
export const keepPin = (
  action: string,
  row: Tables['pins'],
  accepted: (Author & { digest: Digest }) | undefined,
): Operation<string> => ({
  reads: [byId('pins', row.id), { table: 'pins', by: 'lookup', key: action }],
  apply(books) {
    const first = books.get('pins', row.id);
    if (first && !accepted) return first.definition;
    if (accepted) for (const personal of books.find('pins', action)) books.remove('pins', personal.id);
    books.put('pins', row);
    if (accepted) books.record({ type: 'tool.pinned', tool: action, ...accepted });
    return row.definition;
  },
});
