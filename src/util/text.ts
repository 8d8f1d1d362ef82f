import { closest, distance } from 'fastest-levenshtein';

/** A sentence that offers the valid name nearest to a mistyped one, or lists them when none is near. */
export function suggest(name: string, valid: readonly string[]): string {
  if (valid.length === 0) return 'There are none.';
  const typed = name.slice(0, 200);
  const best = valid.find((each) => each.toLowerCase() === typed.toLowerCase()) ?? closest(typed, valid);
  if (distance(typed.toLowerCase(), best.toLowerCase()) <= Math.max(2, best.length / 3))
    return `Did you mean "${best}"?`;
  return `Expected one of: ${[best, ...valid.filter((each) => each !== best)].slice(0, 25).join(', ')}.`;
}

const HIDDEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/gu;

const escapeUnits = (text: string): string =>
  text
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/** Spells out control characters and direction marks, so that text stays text. JSON stays JSON of the same value. */
export const visible = (text: string): string => text.replace(HIDDEN, escapeUnits);

export const visibleLines = (text: string): string => text.split('\n').map(visible).join('\n');

// Normalising sorts a run of combining marks in quadratic time. No script needs over 30, so a joiner breaks longer runs.
const breakRuns = (text: string): string => text.replace(/\p{M}{30}(?=\p{M})/gu, '$&\u034f');

const PLAIN = /^[ -~]*$/;

/** Folds letter case and Unicode composition, as the most forgiving file system or bank would. */
export const fold = (text: string): string =>
  PLAIN.test(text) ? text.toLowerCase() : breakRuns(text).normalize('NFC').toUpperCase().toLowerCase().normalize('NFC');

/** Folds letter case, outer spaces and Unicode variants, and drops the characters that show as nothing. */
export const loosely = (text: string): string =>
  fold(PLAIN.test(text) ? text : text.normalize('NFKC').replace(/\p{Default_Ignorable_Code_Point}/gu, '')).trim();

export const MAX_NAME_LENGTH = 256;

/** Whether `value` can serve as an id: short, and free of characters that a store or a reader would lose. */
export const isName = (value: unknown): value is string =>
  typeof value === 'string' && value.length > 0 && value.length <= MAX_NAME_LENGTH && value.search(HIDDEN) < 0;

/** An id as it goes into a command that a person may paste. An agent may have chosen it, so an odd one is left out. */
export const shellWord = (id: string): string => (/^\w[\w.:@-]*$/.test(id) ? id : 'ID');

/** Writes a line for the operator. Standard output belongs to results and to JSON-RPC. */
export function warn(message: string): void {
  process.stderr.write(`procura: ${visibleLines(message)}\n`);
}
