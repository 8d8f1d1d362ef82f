/** Text in which another database would find code that PostgreSQL takes for a string, a name or a comment. */
import type { Token } from './parser.ts';

/** Read as code, it could name no table, call no function and end no statement. */
const isInert = (text: string): boolean =>
  /^[\w\s]*$/.test(text) && !/\b(from|join|into|in|table|update|lock|delete|exec|execute)\b/i.test(text);

function commentDiffers({ text }: Token, next: Token | undefined): boolean {
  if (text.startsWith('--')) {
    // Only PostgreSQL ends a line at a carriage return.
    if (next && !next.gap.includes('\n')) return true;
    // MySQL needs a space after the dashes.
    const rest = text.replace(/^-+/, '');
    return /^[^ \t]/.test(rest) && (!isInert(rest) || /^[(.]|^\/\*|^--/.test(next?.text ?? ''));
  }
  // MySQL runs these.
  if (/^\/\*M?!/.test(text)) return true;
  // Only PostgreSQL nests comments. Elsewhere the second end is a syntax error, unless something hides it.
  const end = text.indexOf('*/', 2) + 2;
  return end < text.length && (!isInert(text.slice(end, -2)) || (next?.gap === '' && next.text.startsWith('*')));
}

/** The others read the tags, and the words that touch them, as names. */
function dollarQuoteDiffers(text: string): boolean {
  const { length } = text.slice(0, text.indexOf('$', 1) + 1);
  const words = text.slice(length, -length).split(/\s+/);
  const isLastATable = words.length > 1 && /^from$/i.test(words.at(-2) ?? '') && words.at(-1) !== '';
  return !/^[\w ]*$/.test(words.join(' ')) || !isInert(words.slice(1, isLastATable ? -2 : -1).join(' '));
}

/** A backslash keeps a quote open in MySQL and in `E'…'`, but not elsewhere. With no later quote, one reading fails. */
function escapeDiffers(text: string, hasLaterQuote: boolean): boolean {
  const quote = text.at(-1) as string;
  const at = text.replaceAll('\\\\', '__').indexOf(`\\${quote}`);
  return at >= 0 && (at < text.length - 2 || hasLaterQuote);
}

/** Whether MySQL or SQLite could do more with these tokens than PostgreSQL would. */
export function readsOtherwise(tokens: readonly Token[]): boolean {
  const lastWith = (quote: string) => tokens.findLastIndex(({ text }) => text.includes(quote));
  const last: Record<string, number> = { "'": lastWith("'"), '"': lastWith('"') };
  /** To MySQL, the rest of the line is a comment. */
  let afterHash = false;
  /** To SQLite, all up to the next `]` is a name. */
  let inBrackets = false;
  /** To SQLite, `@name(` begins a variable that ends at the next `)`. */
  let inVariable = false;

  return tokens.some((token, index) => {
    const { text, kind, gap } = token;
    const [before, next] = [tokens[index - 1], tokens[index + 1]];
    if (afterHash && gap.includes('\n')) {
      // Without that line, a name at the start of this one would be a keyword.
      if (/^(as|\.)$/i.test(before?.text ?? '') || before?.kind === 'comment') return true;
      afterHash = false;
    }
    if (gap !== '') inVariable = false;
    if (kind === 'code') {
      if ((afterHash || inBrackets) && (/^with$/i.test(text) || (text === ';' && next?.gap.includes('\n') === false)))
        return true;
      afterHash ||= text.includes('#');
      inBrackets = text === '[' || (inBrackets && text !== ']');
      if (text === ')') inVariable = false;
      if (text === '(' && gap === '' && before?.gap === '')
        inVariable ||= /[@#]$|^:$/.test(tokens[index - 2]?.text ?? '');
      return false;
    }
    if (inVariable || (afterHash && text.includes('\n')) || (inBrackets && text.includes(']'))) return true;
    if (kind === 'comment') return commentDiffers(token, next);
    if (text.startsWith('$')) return dollarQuoteDiffers(text);
    // PostgreSQL joins two strings across a line, and across a comment between them.
    if (kind === 'literal' && text.replace(/'[^']*'/g, '').includes('--')) return true;
    return escapeDiffers(text, (last[text.at(-1) as string] ?? -1) > index);
  });
}
