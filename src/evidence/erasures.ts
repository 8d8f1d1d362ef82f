import { statedLeaf } from '../core/records/line.ts';
import type { ErasureEntry, EvidenceRecord } from '../core/records/record.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { canonical, digestOfText } from '../util/json.ts';

/** Whoever can only write the store could add a record and have it signed. That must not pass for an erasure. */
export const sealOf = (
  { keys, config }: Tenant,
  { records, notes, remains }: Pick<ErasureEntry, 'records' | 'notes' | 'remains'>,
): string => keys.conceal(config.tenant, `erasure ${canonical({ records, notes, remains })}`);

/** Anyone can put a line into its erased form. It counts only if a signed record says that an operator did. */
export class Erasures {
  readonly #records = new Set<number>();
  readonly #notes = new Set<number>();
  readonly #remains = new Set<string>();

  /** Give it only records that have been proved. */
  take(record: EvidenceRecord): void {
    if (record.type !== 'evidence.erased') return;
    for (const seq of record.records) this.#records.add(seq);
    for (const seq of record.notes) this.#notes.add(seq);
    for (const [seq, digest] of Object.entries(record.remains ?? {})) this.#remains.add(`${seq} ${digest}`);
  }

  /** The record of a line that has the right leaf. Undefined if it lacks what no erasure took. */
  open(seq: number, line: string, parse: (text: string) => unknown = JSON.parse): EvidenceRecord | undefined {
    // A leaf that is only stated proves nothing about the rest of its line.
    if (statedLeaf(line) && !this.#remains.has(`${seq} ${digestOfText(line)}`)) return undefined;
    const record = parse(line) as EvidenceRecord;
    const isAccounted = this.#records.has(seq) || (!record.erased && (!record.noteErased || this.#notes.has(seq)));
    return isAccounted ? record : undefined;
  }
}

/** Of these erasures, latest first, those that account for a record that `has` says is there, or for such an erasure. */
export async function accountingFor(
  erasures: AsyncIterable<ErasureEntry & EvidenceRecord>,
  has: (seq: number) => boolean,
): Promise<number[]> {
  const found = new Set<number>();
  // The reason of an erasure is a note too, which only a later one can take.
  const waiting: { seq: number; notes: readonly number[] }[] = [];
  for await (const { seq, records, notes } of erasures) {
    if (records.some(has) || notes.some(has)) found.add(seq);
    else if (notes.length > 0) waiting.push({ seq, notes });
  }
  for (const { seq, notes } of waiting.reverse()) if (notes.some((each) => found.has(each))) found.add(seq);
  return [...found].sort((a, b) => b - a);
}
