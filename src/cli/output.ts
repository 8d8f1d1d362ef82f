import { once } from 'node:events';
import { styleText } from 'node:util';
import { stringify } from '../util/json.ts';
import { visible, visibleLines } from '../util/text.ts';

/** Node's answer honours NO_COLOR and TERM=dumb. */
export const hasColour = (stream: NodeJS.WriteStream): boolean => stream.isTTY === true && stream.hasColors();

type Style = 'bold' | 'green' | 'yellow' | 'red';

const styled = (style: Style, text: string): string => styleText(style, text, { validateStream: false });

export const bold = (text: string): string => styled('bold', text);

const WORDS: readonly [Style, readonly string[]][] = [
  ['green', ['allow', 'active', 'passed', 'committed', 'paid', 'Verified']],
  ['yellow', ['approval_required', 'suspended', 'unknown', 'warning']],
  ['red', ['deny', 'revoked', 'blocked', 'expired', 'refused', 'failed', 'error', 'Refused']],
];

const STYLES = new Map(WORDS.flatMap(([style, words]) => words.map((word) => [word, style])));

/** A word that fills a cell of a table, or stands between colons as a finding's severity does. */
const ALONE = /(?<=^| {2}|: )\w+(?=$| {2}|: | \()/gm;
const TABLE_HEAD = /^(?=.* {2})[A-Z][A-Z ]+$/gm;

/**
 * Colours text that was already made harmless, so no escape sequence but these reaches a terminal. A colour only repeats
 * its word: an agent that writes "allow" in an argument gains nothing by it.
 */
const coloured = (text: string): string =>
  text
    .replace(ALONE, (word) => {
      const style = STYLES.get(word);
      return style ? styled(style, word) : word;
    })
    .replace(TABLE_HEAD, bold);

/** For text that has been made harmless in another way. */
export async function writeLine(line: string): Promise<void> {
  if (!process.stdout.write(`${line}\n`)) await once(process.stdout, 'drain');
}

/** Writes a result. Whatever an agent put in it stays text: none of its control characters reaches a terminal. */
export function print(text: string): Promise<void> {
  const harmless = visibleLines(text);
  return writeLine(hasColour(process.stdout) ? coloured(harmless) : harmless);
}

export const printJson = (value: unknown): Promise<void> => writeLine(visibleLines(stringify(value)));

const MAX_PADDED_WIDTH = 60;

/** Rows in columns. A cell cannot break its row. */
export function columns(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map(visible));
  const widths: number[] = [];
  for (const row of cells) {
    row.forEach((cell, index) => {
      widths[index] = Math.max(widths[index] ?? 0, Math.min(cell.length, MAX_PADDED_WIDTH));
    });
  }
  return cells
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths[index] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export const table = (head: readonly string[], rows: readonly (readonly string[])[], whenEmpty: string): string =>
  rows.length === 0 ? whenEmpty : columns([head, ...rows]);

/** Labelled lines, without those that have no value. */
export const fields = (entries: readonly (readonly [string, string | undefined])[]): string =>
  columns(entries.flatMap(([label, value]) => (value ? [[label, value]] : [])));

export { amounts } from '../evidence/words.ts';
