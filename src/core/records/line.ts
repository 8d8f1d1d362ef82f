/**
 * A record as a line of the log. Its lasting members come first. Then come up to two parts that can be erased, each
 * behind a random salt: what a person noted, and the data of a call. The tree holds the line with a digest in place of
 * each part. So an erasure changes no hash, cannot change a lasting member, and leaves nothing to test a guess against.
 */
import { randomUUID } from 'node:crypto';
import { digestOfText, type JsonObject, parseExact, stringify } from '../../util/json.ts';
import { type Entry, RECORD_VERSION } from './record.ts';

export type Part = 'note' | 'data';

/** With each value goes every digest that was made from it. */
const PARTS = new Map<string, Part>([
  ...['note', 'reason', 'passkeyName'].map((name) => [name, 'note'] as const),
  ...['args', 'items', 'hints', 'seen', 'purpose', 'reasons', 'requestDigest', 'inputDigest', 'stateVersion']
    .concat('passkey', 'offered', 'standing', 'reference', 'claims', 'uses', 'used', 'project', 'program', 'masks')
    .map((name) => [name, 'data'] as const),
]);

const partOf = (type: string, name: string): Part | undefined =>
  name === 'digest' && type.startsWith('approval.') ? 'data' : PARTS.get(name);

/** Inside a JSON string a quote is escaped, so these can only be the start of a member. */
const SALTS = { note: ',"noteSalt":"', data: ',"salt":"' } as const;
const NESTED_SALT = /,"(salt|noteSalt)":"/g;

/** `stamp` is the members `seq` and `time`, as text. */
export function lineOf(tenant: string, stamp: string, entry: Entry): string {
  const lasting: Record<string, unknown> = {};
  const parts = { note: '', data: '' };
  for (const name in entry) {
    const value = entry[name as keyof Entry];
    if (value === undefined) continue;
    const part = partOf(entry.type, name);
    // Only a part has numbers that the native writer would get wrong.
    if (part) parts[part] += `,"${name}":${stringify(value)}`;
    else lasting[name] = value;
  }
  const members = unsalted(JSON.stringify(lasting).slice(1, -1));
  const salted = (part: Part) => parts[part] && `${SALTS[part]}${randomUUID()}"${parts[part]}`;
  return `{"v":${RECORD_VERSION},"tenant":${stringify(tenant)},${stamp},${members}${salted('note')}${salted('data')}}`;
}

/** An agent can name a grant `salt`. The same JSON in another spelling cannot pass for the start of a part. */
const unsalted = (members: string): string =>
  members.replace(NESTED_SALT, (start) => start.replace('t":', '\\u0074":'));

/** The number of a line's record. Only the tenant's name comes before it. */
export const seqOf = (line: string): number => Number(/,"seq":(\d+),"time":/.exec(line)?.[1]);

export const isUnsalted = (line: string): boolean => line.startsWith('{"v":1,');

/** The line without its note, or without both parts. A line of version 1 has no parts. */
export function erased(line: string, upTo: Part = 'data'): string {
  if (isUnsalted(line)) return line;
  const [dataAt, end] = [line.indexOf(SALTS.data), line.length - 1];
  const [head, data] = dataAt < 0 ? [line.slice(0, end), ''] : [line.slice(0, dataAt), line.slice(dataAt, end)];
  const noteAt = head.indexOf(SALTS.note);
  if (noteAt < 0 && dataAt < 0) return line;
  const kept = noteAt < 0 ? head : `${head.slice(0, noteAt)},"noteErased":"${digestOfText(head.slice(noteAt))}"`;
  return kept + (data && upTo === 'data' ? `,"erased":"${digestOfText(data)}"` : data) + line.slice(end);
}

// The leaf of a line of version 1 is the hash of all of it. So what an erasure leaves of one has to state that leaf.

const STATED_LEAF = /,"leaf":"([\w+/]{43}=)"}$/;

export const statedLeaf = (line: string): string | undefined =>
  isUnsalted(line) ? STATED_LEAF.exec(line.slice(-64))?.[1] : undefined;

/** What `erased` is for a later line. */
export function remainsOf(line: string, upTo: Part, leaf: string): string {
  const { leaf: _, ...record } = parseExact(line) as JsonObject;
  const gone = Object.keys(record).flatMap((name) => {
    const part = partOf(record.type as string, name);
    return part === 'note' || part === upTo ? [[name, part] as const] : [];
  });
  if (gone.length === 0) return line;
  const changes = gone.flatMap(([name, part]) => [
    [name, undefined],
    [part === 'note' ? 'noteErased' : 'erased', true],
  ]);
  return stringify({ ...record, ...Object.fromEntries(changes), leaf });
}
