/** The everyday SQL of MySQL and SQLite that PostgreSQL does not parse, written as PostgreSQL would have it. */

/**
 * Every database finds the same quotes in such a text: it has no comment, backslash, variable or bracket, and a name in
 * backticks is one word.
 */
const PIECE = /'[^'\\]*'|"[^"\\]*"|`\w+`|(?:[\w \t\r\n.,;()*+%=<>!|?]|-(?!-)|\/(?!\*)){1,1000}/gy;

const IN_CODE: readonly (readonly [RegExp, string])[] = [
  [/\?(?!\w)/g, ' $$1'],
  [/\b(limit \d+) ?, ?(?=\d)/gi, '$1 OFFSET '],
  [/\b(interval) (\d+) (?:year|quarter|month|week|day|hour|minute|second)\b/gi, "$1 '$2'"],
  [/\b(explain) query plan\b/gi, '$1'],
];

/** Undefined if the text has anything that databases disagree about. */
export function respelled(text: string): string | undefined {
  // Side by side, two quoted names would become one.
  if (text.match(PIECE)?.join('') !== text || /[`"]`|`"/.test(text)) return undefined;
  return text.replace(/'[^']*'|"[^"]*"|`(\w+)`|[^'"`]+/g, (piece, name?: string) => {
    if (name) return `"${name}"`;
    if (/^['"]/.test(piece)) return piece;
    return IN_CODE.reduce((code, [from, to]) => code.replace(from, to), piece.replace(/\s+/g, ' '));
  });
}

const WORD = '(?:\\w+|`\\w+`|"\\w+")';
const TABLE = `(${WORD}(?:\\.${WORD})?)`;

const DESCRIPTIONS = [
  `(?:desc|describe|show create (?:table|view)|show (?:full )?(?:columns|fields|index|indexes|keys) (?:from|in)) ${TABLE}`,
  `pragma (?:table_x?info|index_list|index_x?info|foreign_key_list) ?\\( ?(?:(${WORD})|'(\\w+)') ?\\)`,
  `show (?:(?:full )?tables|table status|databases|schemas)(?: (?:from|in) ${WORD})?(?: like '[\\w%]*')?`,
  'pragma (?:table_list|database_list)',
].map((source) => new RegExp(`^${source} ?;?$`, 'i'));

/** For one statement that only describes a table, or lists them: a query that reads as much. */
export function describedAs(text: string): string | undefined {
  const line = text.trim().replace(/\s+/g, ' ');
  const found = DESCRIPTIONS.map((pattern) => pattern.exec(line)).find(Boolean);
  if (!found) return undefined;
  const table = found[1] ?? found[2];
  if (table === undefined) return 'SELECT';
  const quoted = table.split('.').map((part) => `"${/^\w/.test(part) ? part.toLowerCase() : part.slice(1, -1)}"`);
  return `TABLE ${quoted.join('.')}`;
}
