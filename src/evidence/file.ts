/** Reads a file that nothing vouches for yet: its lines, then its header, against what the verifier was given to trust. */
import { createReadStream } from 'node:fs';
import { errorCode, refusal } from '../util/errors.ts';
import { readContent, whyUnreadable } from '../util/files.ts';
import { digestOfText, isList, isObject, parseJson } from '../util/json.ts';
import { headerLine, MANIFEST_TITLE, type Manifest } from './format.ts';
import { isSignedBy, keysIn, type NoteKey, openCheckpoint, parseNote } from './note.ts';

const MAX_LINE_BYTES = 64 * 1024 * 1024;
const MAX_RECEIPT_LINES = 100_000;
/** Far more than a header or a proof takes. Parsed JSON can need forty times the memory of its text. */
const MAX_UNPROVEN_BYTES = 2 * 1024 * 1024;
const [LF, CR] = [0x0a, 0x0d];
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

/** Why a file does not verify. */
export class Flaw extends Error {
  /** The `seq` of the first record that is not as it was signed. */
  readonly record: number | undefined;

  constructor(message: string, record?: number) {
    super(message);
    this.record = record;
  }
}

/** The lines of an export or a receipt, as bytes: decoding them first would let different bytes pass for one line. */
export async function* linesOfFile(file: string): AsyncGenerator<Buffer, undefined> {
  const lines = split(file);
  try {
    const { value: given } = await lines.next();
    if (!given) return;
    if (/^(fffe|feff)/.test(given.toString('hex', 0, 2))) throw new Flaw('the file was saved as UTF-16, not UTF-8');
    const first = given.subarray(0, 3).equals(BYTE_ORDER_MARK) ? given.subarray(3) : given;
    if (/^\{\s*("receipt"|$)/.test(first.toString('utf8', 0, 100))) yield* await unwrap(first, lines);
    else {
      yield first;
      yield* lines;
    }
  } catch (error) {
    throw errorCode(error) ? refusal('ARGUMENTS_INVALID', whyUnreadable(file, error)) : error;
  } finally {
    await lines.return(undefined);
  }
}

/** JSON has no raw carriage return in a string, so one at the end of a line is never part of what was signed. */
async function* split(file: string): AsyncGenerator<Buffer, undefined> {
  let pieces: Buffer[] = [];
  let bytes = 0;
  const take = () => {
    const line = pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces);
    [pieces, bytes] = [[], 0];
    return line.at(-1) === CR ? line.subarray(0, -1) : line;
  };
  for await (const chunk of createReadStream(file) as AsyncIterable<Buffer>) {
    let start = 0;
    for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF, start)) {
      pieces.push(chunk.subarray(start, end));
      yield take();
      start = end + 1;
    }
    if (start < chunk.length) pieces.push(chunk.subarray(start));
    bytes += chunk.length - start;
    if (bytes > MAX_LINE_BYTES) throw new Flaw('a line is longer than 64 MiB');
  }
  if (bytes > 0) yield take();
}

async function unwrap(first: Buffer, rest: AsyncIterable<Buffer>): Promise<Buffer[]> {
  let text = first.toString();
  let count = 1;
  for await (const line of rest) {
    if (++count > MAX_RECEIPT_LINES) throw new Flaw(`the receipt has more than ${MAX_RECEIPT_LINES} lines`);
    text += `\n${line}`;
    if (text.length > MAX_LINE_BYTES) throw new Flaw('the receipt is larger than 64 MiB');
  }
  try {
    const value = parseJson(text, 2);
    const lines = isObject(value) && Object.keys(value).length === 1 ? value.receipt : undefined;
    if (isList(lines) && lines.length <= MAX_RECEIPT_LINES && lines.every((line) => typeof line === 'string'))
      return lines.map((line) => Buffer.from(line));
  } catch {}
  throw new Flaw('this is not a receipt, which is JSON with one member, "receipt", that lists its lines');
}

/** The members of a line that nothing vouches for yet. */
export function membersOf(line: Buffer): Record<string, unknown> {
  if (line.length > MAX_UNPROVEN_BYTES) return {};
  try {
    return Object(JSON.parse(line.toString()));
  } catch {
    return {};
  }
}

const MAX_NOTE_LINES = 1100;
const MAX_NOTE_LENGTH = 1024 * 1024;

export type Header = ReturnType<typeof openHeader>;

/** `given` is a verifier key, or a file that holds one or more. */
export function trustedKeys(given: string): NoteKey[] {
  const invalid = (why: string) =>
    refusal('ARGUMENTS_INVALID', `${why}.\nGive the line that "procura evidence key" prints, or a file that holds it.`);
  const direct = keysIn(given);
  if (direct.length > 0) return direct;
  const text = readContent(given);
  if (typeof text !== 'string') throw invalid(`the key is neither a verifier key nor a readable file (${text.why})`);
  const keys = keysIn(text);
  if (keys.length === 0) throw invalid(`${given} holds no verifier key`);
  return keys;
}

/** The signed note of an earlier checkpoint: the note itself, or a file that is one or begins with one. */
export async function earlierNote(given: string): Promise<string> {
  if (parseNote(given)) return given;
  let note: unknown = '';
  let count = 0;
  try {
    for await (const line of linesOfFile(given)) {
      const isJson = count === 0 && line.toString('utf8', 0, 1) === '{';
      note = isJson ? membersOf(line).checkpoint : `${note}${line}\n`;
      if (isJson || ++count > MAX_NOTE_LINES || (note as string).length > MAX_NOTE_LENGTH) break;
    }
  } catch (error) {
    // The flaw is not in the file that is being verified, and must not be reported as its own.
    throw error instanceof Flaw ? refusal('ARGUMENTS_INVALID', `${given}: ${error.message}`) : error;
  }
  const trimmed = typeof note === 'string' ? `${note.trimEnd()}\n` : '';
  if (parseNote(trimmed)) return trimmed;
  throw refusal('ARGUMENTS_INVALID', `${given} is not a checkpoint, an export or a receipt`);
}

/** `keys` are all that signed it. The trusted one vouches for the others. */
export function openHeader(line: Buffer, trusted: readonly NoteKey[]) {
  const members = membersOf(line);
  const note = parseNote(members.manifest);
  if (
    !note?.text.startsWith(MANIFEST_TITLE) ||
    typeof members.checkpoint !== 'string' ||
    !line.equals(Buffer.from(headerLine(members.manifest, members.checkpoint)))
  )
    throw new Flaw('this is not the header of an export or a receipt, or it was edited');
  if (!isSignedBy(note, trusted)) {
    const isOtherLog = !note.signatures.some(({ name }) => trusted.some((key) => key.name === name));
    const cause = isOtherLog ? 'it is of another tenant or deployment' : 'another key signed it';
    throw new Flaw(`the header has no valid signature of this key: ${cause}, or it was edited`);
  }

  const manifest: Manifest = JSON.parse(note.text.slice(MANIFEST_TITLE.length));
  const keys = keysIn(manifest.keys.join(' '));
  // A note's reader ignores signatures that it does not know. Here those would be bytes that nothing vouches for.
  const isExact =
    note.signatures.length === keys.length &&
    note.signatures.every((each, index) => isSignedBy({ ...note, signatures: [each] }, keys.slice(index, index + 1)));
  const checkpoint =
    isExact && digestOfText(members.checkpoint) === manifest.checkpoint
      ? openCheckpoint(members.checkpoint, trusted)
      : undefined;
  if (!checkpoint) throw new Flaw("the header's checkpoint or signatures were edited, or are of another log");
  return { ...manifest, checkpoint, keys };
}
