import { commandOf } from '../core/records/readable.ts';
import { type EvidenceRecord, isDecision, type RecordedItem } from '../core/records/record.ts';
import { visible } from '../util/text.ts';

const FIELDS = [
  ...['seq', 'time', 'type', 'effect', 'state', 'tool', 'principal', 'actor', 'grant', 'chain', 'resources', 'money'],
  ...['reasonCodes', 'rules', 'cause', 'by', 'reason', 'decisionId', 'approvalId', 'policyDigest', 'observed'],
  'command',
];

/** Where a formula could begin: at the start, or after a semicolon, at which some spreadsheets split even quoted text. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

function cell(value: unknown): string {
  const text = visible(Array.isArray(value) ? value.join(' ') : String(value ?? '')).replace(FORMULA, "$1'");
  return /^[\w.:/-]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`;
}

export const CSV_HEADER = FIELDS.join(',');

/** One line of RFC 4180 in which no cell is a formula. */
export function csvRow(record: EvidenceRecord): string {
  const { items = [], observed } = isDecision(record) ? record : {};
  const amountOf = ({ money }: RecordedItem) => (money ? [`${money.amount} ${money.currency}`] : []);
  const row: Record<string, unknown> = {
    ...record,
    resources: items.flatMap(({ resources }) => resources),
    money: items.flatMap(amountOf).join(', '),
    observed: observed?.reasonCodes,
    command: commandOf(items),
  };
  return FIELDS.map((field) => cell(row[field])).join(',');
}
