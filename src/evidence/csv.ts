import { commandOf } from '../core/records/readable.ts';
import { type EvidenceRecord, isDecision } from '../core/records/record.ts';
import { businessKeysOf } from '../core/records/terms.ts';
import { stringify } from '../util/json.ts';
import { visible } from '../util/text.ts';
import { amounts } from './words.ts';

const FIELDS = [
  ...['seq', 'time', 'type', 'effect', 'state', 'tool', 'principal', 'actor', 'grant', 'chain', 'resources', 'money'],
  ...['reasonCodes', 'rules', 'cause', 'by', 'reason', 'decisionId', 'approvalId', 'policyDigest', 'observed'],
  ...['command', 'key', 'reference'],
];

/** Where a formula could begin: at the start, or after a semicolon, at which some spreadsheets split even quoted text. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

const harmless = (value: unknown): string =>
  visible(Array.isArray(value) ? value.join(' ') : String(value ?? '')).replace(FORMULA, "$1'");

const quoted = (text: string): string => (/^[\w.:/-]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);

/** The letters that a number, a date or a time can have, in the common languages of spreadsheets. */
const OF_A_FIGURE =
  /(jan|ene|gen|f[eé][bv]|m[aä]r|mrz|a[pvb]r|ma[yig]|mei|ju[nli]|giu|lug|aug|ao[uû]|ago|se[pt]|o[ckut]t|nov|d[eéi][cz])\p{L}*|eur|usd|chf|[ap]m|[etz]/giu;
const TRUTH = /^\s*(true|false|wahr|falsch|vrai|faux)\s*$/i;

/** A spreadsheet would turn 00123 into 123, and 1E5 or 2026-01 into something else, even in quotes. It keeps what ends in a tab. */
export function textCell(value: unknown): string {
  const text = harmless(value);
  const isFigure = /\d/.test(text) && !/[\p{L}']/u.test(text.replace(OF_A_FIGURE, ''));
  return quoted(isFigure || TRUTH.test(text) ? `${text}\t` : text);
}

export const namedKey = (parts: Iterable<readonly [name: string, value: unknown]>): string =>
  Array.from(parts, ([name, value]) => `${name}: ${typeof value === 'object' ? stringify(value) : (value ?? '')}`).join(
    ', ',
  );

function keysOf(record: EvidenceRecord): string | undefined {
  if (!isDecision(record) || record.erased) return undefined;
  const { keyArgs = [] } = record;
  const named = businessKeysOf(record).map((parts) => namedKey(keyArgs.map((name, at) => [name, parts[at]])));
  return named.join(' | ');
}

export const CSV_HEADER = FIELDS.join(',');

/** One line of RFC 4180 in which no cell is a formula. */
export function csvRow(record: EvidenceRecord): string {
  const { items = [], observed } = isDecision(record) ? record : {};
  const row: Record<string, unknown> = {
    ...record,
    resources: items.flatMap(({ resources }) => resources),
    money: amounts(items.flatMap(({ money }) => money ?? [])),
    observed: observed?.reasonCodes,
    command: commandOf(items),
    key: keysOf(record),
  };
  return FIELDS.map((field) => (field === 'reference' ? textCell(row[field]) : quoted(harmless(row[field])))).join(',');
}
