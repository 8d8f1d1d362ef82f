/** The plain texts that a line must hold to fit a search's pattern. They tell which files the search cannot find. */
import { isKnown } from './unknown.ts';

const MAX_PATTERN_LENGTH = 4096;
const TOKEN = /\[\^?\]?(?:\[:\w+:\]|[^\]]){0,256}\]|\\?\{[\d, ]*\\?\}|\\.|./gs;
/** A group that may be left out, a flag, or an escape that runs on after its letter. */
const INTRICATE = /\)\\?[*?{]|\(\?|\\[\dcgkopuxNPQU]|\[[^\]]{0,256}[\\[](?!:)/;

/** A line that fits holds every text of one of these lists, in lower case. */
export type Needles = readonly (readonly string[])[];

function ofRegex(pattern: string): Needles {
  if (INTRICATE.test(pattern)) return [[]];
  const choices = [['']];
  for (const token of pattern.match(TOKEN) ?? []) {
    const runs = choices.at(-1) as string[];
    const last = runs.pop() ?? '';
    if (/^\\?([*?]|\{.+)$/.test(token)) runs.push(last.slice(0, -1), '');
    else if (/^([^\\[.+^$()|]|\\[-./*[\]^$\\"])$/.test(token)) runs.push(last + token.at(-1)?.toLowerCase());
    else runs.push(last, '');
    if (/^\\?\|$/.test(token)) choices.push(['']);
  }
  return choices;
}

/** It holds for basic, extended and Perl's regular expressions alike. */
export const needlesOf = (patterns: readonly string[], isFixed: boolean): Needles =>
  patterns
    .flatMap((pattern) => pattern.split('\n'))
    .flatMap((line) =>
      !isKnown(line) || line.length > MAX_PATTERN_LENGTH ? [[]] : isFixed ? [[line.toLowerCase()]] : ofRegex(line),
    );

export function mayFit(needles: Needles, text: string): boolean {
  const lower = text.toLowerCase();
  return needles.some((runs) => runs.every((run) => lower.includes(run)));
}

/**
 * Whether a search could be relied on to print the line of Procura's key: a fixed start, and then random letters,
 * digits, `-` and `_`. Three given characters in a row are hardly ever among those.
 */
export const findsKey = (needles: Needles): boolean =>
  needles.some((runs) =>
    runs.every((run) => {
      const rest = run.replace(/^.* /, '');
      const start = run.slice(0, run.length - rest.length);
      const isRandom = /^[\w-]{0,2}$/.test(rest) && 'procura-secret-v1 '.endsWith(start);
      return isRandom || 'procura-secret-v1'.includes(run);
    }),
  );
