import { abridge, BRIEF_BYTES } from '../../core/records/abridge.ts';
import { REDACTED } from '../../core/records/decision.ts';
import { commandOf } from '../../core/records/readable.ts';
import type { RecordedItem } from '../../core/records/record.ts';
import { replaceSecrets } from '../../core/request/request.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { FactChange } from '../../evidence/changed-facts.ts';
import type { ChangeSinceSeen } from '../../evidence/last-seen.ts';
import { type Approval, itemsOf } from '../../ledger/rows/approvals.ts';
import { isList, isObject, type Json, type JsonObject, stringify, valueAt } from '../../util/json.ts';

/** One leaf of a JSON value. It is text, so that no number is rounded. It may hold markup and direction marks. */
export interface Field {
  /** Such as `payments[2].payee.id`, or `["odd.key"]`. */
  path: string;
  /** A string as it is, and anything else as JSON. */
  text: string;
  /** `empty` is `{}` or `[]`, `json` is a part too large to take apart, and `hidden` is a secret that is withheld. */
  type: 'string' | 'number' | 'boolean' | 'null' | 'empty' | 'json' | 'hidden';
  secret?: true | undefined;
}

/** Each leaf repeats its path, so past these a part stays whole. A small request must not make a huge answer. */
const MAX_PATH_LENGTH = 256;
const MAX_MEMBERS = 1000;
const MAX_FIELDS = 5000;

/** A row of a list names this many resources, each of at most this size. */
const FEW = 3;
const MAX_RESOURCE_BYTES = 2048;

const SECRET: Json = Object.freeze({});

function pathTo(parent: string, key: string, inList: boolean): string {
  if (inList) return `${parent}[${key}]`;
  // Any other key is quoted, so that `a.b` cannot pass for the member `b` of `a`.
  if (!/^[A-Za-z_][\w-]*$/.test(key)) return `${parent}[${JSON.stringify(key)}]`;
  return parent ? `${parent}.${key}` : key;
}

function leafOf(value: Json): Pick<Field, 'text' | 'type'> {
  if (typeof value === 'string') return { text: value, type: 'string' };
  const text = stringify(value);
  if (isList(value) || isObject(value)) return { text, type: text.length === 2 ? 'empty' : 'json' };
  return { text, type: value === null ? 'null' : typeof value === 'boolean' ? 'boolean' : 'number' };
}

/** Takes a value apart, and leaves none of it out. `marked` has SECRET where a part is secret. */
function flatten(root: JsonObject, marked: Json | undefined): Field[] {
  const fields: Field[] = [];
  const visit = (value: Json, mark: Json | undefined, path: string): void => {
    const members = isList(value) || isObject(value) ? Object.entries(value) : [];
    const isTooLarge = path.length > MAX_PATH_LENGTH || members.length > MAX_MEMBERS || fields.length > MAX_FIELDS;
    if (members.length === 0 || isTooLarge) {
      fields.push({ path, ...leafOf(value), secret: mark === SECRET || undefined });
      return;
    }
    for (const [key, member] of members)
      visit(member, mark === SECRET ? mark : valueAt(mark, [key]), pathTo(path, key, isList(value)));
  };
  if (Object.keys(root).length > 0) visit(root, marked, '');
  return fields;
}

export const fieldsOf = (value: JsonObject = {}): Field[] => flatten(value, undefined);

/** The declaration says which are secret, so an agent cannot make an argument look withheld. */
export function argumentsOf(tool: Tool | undefined, args: JsonObject = {}, { revealed = false } = {}): Field[] {
  if (!tool?.secret.length) return fieldsOf(args);
  const marked = replaceSecrets(tool, args, () => SECRET);
  if (revealed) return flatten(args, marked);
  const redacted = replaceSecrets(tool, args, () => REDACTED);
  return flatten(redacted, marked).map((field) => (field.secret ? { ...field, type: 'hidden' } : field));
}

/** A call, or one item of a batch. */
export const itemOf = ({ resources, money, facts }: RecordedItem) => ({ resources, money, facts: fieldsOf(facts) });

export type Item = ReturnType<typeof itemOf>;

export type FactChangeView = ReturnType<typeof factChangesOf>[number];

/** In a batch, `of` names the item by its place and its resources. */
export function factChangesOf(approval: Approval, changes: readonly (FactChange & Partial<ChangeSinceSeen>)[]) {
  const items = itemsOf(approval);
  return changes.slice(0, MAX_MEMBERS).map(({ item, field: path, before, after, since, approvalId }) => ({
    path,
    of: items.length > 1 ? { item, ...firstResources(items[item - 1]?.resources ?? []) } : undefined,
    before: before === undefined ? undefined : { path, ...leafOf(before) },
    after: after === undefined ? undefined : { path, ...leafOf(after) },
    since,
    wasApproved: approvalId !== undefined,
  }));
}

/** For a row of a list. One that is cut says so. */
export const briefCommand = (items: readonly RecordedItem[]) => {
  const command = commandOf(items);
  return command && abridge(command, BRIEF_BYTES);
};

/** The first few, and how many there are. */
export const firstResources = (all: readonly string[]) => ({
  resources: all.slice(0, FEW).map((uri) => abridge(uri, MAX_RESOURCE_BYTES)),
  resourceCount: all.length,
});

/** A business key in words, such as `invoice: INV-1`. */
export const keyInWords = (key: Readonly<Record<string, string>> = {}): string[] =>
  Object.entries(key).map(([path, text]) => {
    const name = path.replace(/^facts\./, '').replace(/[^\p{L}\p{N}]+/gu, ' ');
    return `${name.trim()}: ${abridge(text, MAX_RESOURCE_BYTES)}`;
  });
