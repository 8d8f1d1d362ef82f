/** Writes the files that `verify.ts` checks: an export of the log or of a part of it, and the receipt of one call. */
import type { RecordedAssertion } from '../core/records/passkey.ts';
import { type DecisionEntry, type EvidenceRecord, isDecision } from '../core/records/record.ts';
import { clausesOf, meets } from '../core/records/terms.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { refusal } from '../util/errors.ts';
import { digestOfText } from '../util/json.ts';
import { isName } from '../util/text.ts';
import { formatInstant } from '../util/time.ts';
import { noDecision, undisturbed } from './archived.ts';
import { altered } from './checkpoint.ts';
import { replaceFile } from './disk.ts';
import { accountingFor, Erasures, sealOf } from './erasures.ts';
import { type LogFilter, queryOf } from './filter.ts';
import {
  BLOCK,
  type Contents,
  ERASURE_OPENING,
  isSelection,
  type Part,
  POLICY_OPENING,
  proofLine,
  RunsDigest,
  runsOf,
  SELECTORS,
  type Selectors,
  wrapped,
} from './format.ts';
import { DECISIONS, readRecords, STATEMENTS } from './log.ts';
import type { Span } from './merkle.ts';
import { SignedLog } from './signed-log.ts';

export type ExportOptions = Pick<LogFilter, 'since' | 'until' | keyof Selectors>;

export interface Exported {
  readonly file: string;
  readonly records: number;
  readonly checkpoint: string;
  /** Which records it is about, unless it is the whole log. */
  readonly part?: Part | undefined;
}

export function exportLog(tenant: Tenant, file: string, options: ExportOptions = {}): Promise<Exported> {
  return undisturbed(tenant, async ({ archived }) => {
    const { chunks, ...exported } = await planExport(tenant, options, archived);
    await replaceFile(file, chunks);
    return { file, ...exported };
  });
}

/** A file that goes with a statement of payments. Both are of the log as it was when it had `asOf` records. */
interface Companion {
  readonly asOf: number;
  /** Reads every record that the statement is made from. */
  readonly sources?: ((take: (record: EvidenceRecord) => void) => Promise<void>) | undefined;
}

export async function planExport(tenant: Tenant, options: ExportOptions, archived: number, companion?: Companion) {
  const log = await SignedLog.open(tenant, 'export');
  const size = Math.min(log.size, companion?.asOf ?? log.size);
  const chosen = await partOf(tenant, options, [archived, size]);
  const isOfAll = !isSelection(chosen) && !chosen.since && !chosen.until && archived === 0;
  const { checkpoint } = log;
  if (isOfAll && size === log.size) return { ...planWhole(log), checkpoint, part: undefined };
  const sources = isOfAll ? undefined : companion?.sources;
  const part: Part = { ...chosen, hasPayments: sources && true };
  return { ...(await planPart(log, part, sources)), checkpoint, part };
}

/** A period runs from its first record to its last. If the clock stepped, some between them may have other times. */
async function partOf(tenant: Tenant, options: ExportOptions, [archived, size]: Span): Promise<Part> {
  const { actor, principal, grant, tool, outcome, find } = options;
  const { sinceMs, untilMs } = queryOf(options, tenant.store.nowMs());
  const odd = SELECTORS.find((name) => options[name] !== undefined && !isName(options[name]));
  if (odd) throw refusal('ARGUMENTS_INVALID', `the ${odd} must be ${odd === 'find' ? 'a line of text' : 'an id'}`);
  if ((sinceMs ?? -Infinity) >= (untilMs ?? Infinity)) throw refusal('ARGUMENTS_INVALID', 'since must be before until');

  const edge = async (backwards: boolean) =>
    (await readRecords(tenant, { from: archived, end: size, sinceMs, untilMs, backwards }).next()).value?.seq;
  const from = (await edge(false)) ?? archived;
  const [since, until] = [sinceMs, untilMs].map((ms) => (ms === undefined ? undefined : formatInstant(ms)));
  const end = ((await edge(true)) ?? from - 1) + 1;
  const selectors = { actor, principal, grant, tool, outcome, find };
  return { from, end, ...selectors, since, until, archived: (from === archived && archived) || undefined };
}

function planWhole(log: SignedLog) {
  function* blocks(): Generator<Span> {
    for (let start = 0; start < log.size; start += BLOCK) yield [start, start + BLOCK];
  }
  return { records: log.size, chunks: chunksOf(new Writer(log).lines({}, blocks(), () => true)) };
}

export async function planPart(log: SignedLog, part: Part, sources?: Companion['sources']) {
  const spans = await spansOf(log.tenant, part, sources);
  const has = (seq: number) => seq < (lastStartingBy(spans, seq)?.[1] ?? 0);
  function* runs() {
    for (const span of spans) yield* runsOf(span);
  }
  const taken = new RunsDigest();
  for (const run of runs()) taken.add(run);

  const earlier: Span[] = [];
  const ends = (await log.published()).filter((seq) => !has(seq)).map((seq): Span => [seq, seq + 1]);
  for (const run of [...ends, ...runsOf(justBefore(part.from))]) if (await log.tryToProve(run)) earlier.push(run);
  const contents = { part: { ...part, records: taken.records, runs: taken.digest() }, earlier };
  return { records: taken.records, chunks: chunksOf(new Writer(log).lines(contents, runs(), has)) };
}

/** A checkpoint that the store has no note of can still be met if it ends among these. */
export const justBefore = (seq: number): Span => [Math.max(0, seq - BLOCK), seq];

function lastStartingBy(spans: readonly Span[], seq: number): Span | undefined {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if ((spans[middle] as Span)[0] <= seq) low = middle + 1;
    else high = middle;
  }
  return spans[low - 1];
}

/** The records of a part, and those that it takes to check their passkeys, to replay them and to list their payments. */
async function spansOf(tenant: Tenant, part: Part, sources: Companion['sources']): Promise<Span[]> {
  const { from, end, actor, principal, grant: under, tool, outcome, find } = part;
  const [terms, isRange] = [{ actor, principal, under, tool, outcome }, !isSelection(part)];
  const spans: [number, number][] = isRange && from < end ? [[from, end]] : [];
  const add = (seq: number) => {
    const last = spans.at(-1);
    if (last?.[1] === seq) last[1]++;
    else spans.push([seq, seq + 1]);
  };
  const [grants, digests] = [new Set<unknown>(), new Set<unknown>()];
  let reached = end;
  const take = (record: EvidenceRecord) => {
    if (!isRange || record.seq < from || record.seq >= end) add(record.seq);
    if ('passkey' in record && record.passkey) add((record.passkey as RecordedAssertion).added);
    if (!isDecision(record)) return;
    for (const id of record.chain ?? []) grants.add(id);
    for (const digest of record.grantDigests ?? []) digests.add(digest);
    reached = Math.max(reached, record.seq);
  };
  const query = isRange ? { types: [...DECISIONS, 'approval.approved'] as const } : { ...terms, find };
  for await (const record of readRecords(tenant, { ...query, from, end })) take(record);
  const clauses = clausesOf(terms);
  await sources?.((record) => {
    if (record.seq < from || record.seq >= end || find !== undefined || !meets(record, clauses)) take(record);
  });
  // A grant's first record says whether an agent made it. A renewal can repeat a statement, and then the last one counts.
  const renewals = new Map<unknown, number>();
  for await (const { type, grant, digest, seq } of readRecords(tenant, { types: STATEMENTS, end: reached })) {
    if (type !== 'grant.renewed' && grants.has(grant)) add(seq);
    if (type === 'grant.renewed' && digests.has(digest)) renewals.set(seq < from ? digest : seq, seq);
  }
  for (const seq of renewals.values()) add(seq);

  const joined: [number, number][] = [];
  for (const [start, stop] of spans.sort(([a], [b]) => a - b)) {
    const last = joined.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], stop);
    else joined.push([start, stop]);
  }
  return joined;
}

async function* chunksOf(pages: AsyncIterable<readonly string[]>): AsyncGenerator<string> {
  for await (const lines of pages) yield [...lines, ''].join('\n');
}

/** The lines of a file that proves one call. They are JSON strings, so they survive any tool that keeps JSON's values. */
export interface Receipt {
  readonly receipt: readonly string[];
}

export function receiptOf(tenant: Tenant, decisionId: string): Promise<Receipt> {
  return undisturbed(tenant, async ({ archived, deleted }) => {
    const log = await SignedLog.open(tenant, 'receipt');
    const records = await recordsOfCall(tenant, decisionId, log.size);
    const runs = records.map((seq): Span => [seq, seq + 1]);
    // An archive that was interrupted has left some records without their neighbours.
    for (const run of runs.filter(([seq]) => seq >= deleted && seq < archived))
      if (!(await log.tryToProve(run))) throw await noDecision(tenant, `the decision ${decisionId} is being archived`);
    const receipt: string[] = [];
    const pages = new Writer(log).lines({ receipt: { decisionId, records } }, runs, (seq) => records.includes(seq));
    for await (const lines of pages) receipt.push(...lines);
    return { receipt };
  });
}

/** The `seq` of the call's own records, of its approval's and their passkeys', and of the statements that it was decided under. */
async function recordsOfCall(tenant: Tenant, id: string, size: number): Promise<number[]> {
  const found: number[] = [];
  let decision: (DecisionEntry & { seq: number }) | undefined;
  for await (const record of readRecords(tenant, { decisionId: id, end: isName(id) ? size : 0 })) {
    found.push(record.seq);
    if (isDecision(record)) decision = record;
  }
  if (!decision) throw await noDecision(tenant, `there is no decision${isName(id) ? ` ${id}` : ' of that id'}`);

  const { approvalId, grantDigests = [], chain = [], seq } = decision;
  const from = (await tenant.row('grants', chain[0]))?.issuedAtSeq ?? seq;
  // A renewal can repeat a statement, and the last one says how long it was good for.
  const statements = new Map<unknown, number>();
  for await (const record of readRecords(tenant, { types: STATEMENTS, grant: chain, from, end: seq }))
    if (grantDigests.includes(record.digest as string)) statements.set(record.digest, record.seq);
  for await (const record of approvalId ? readRecords(tenant, { approvalId, from, end: size }) : []) {
    if (!record.type.startsWith('approval.')) continue;
    found.push(record.seq);
    if ('passkey' in record && record.passkey) found.push((record.passkey as RecordedAssertion).added);
  }
  return [...new Set([...found, ...statements.values()])].sort((a, b) => a - b);
}

/** Writes one file. It holds each record to the checks of the verifier, so that it writes nothing that would fail them. */
class Writer {
  readonly #log: SignedLog;
  readonly #erasures = new Erasures();
  readonly #policies = new Set<string>();

  constructor(log: SignedLog) {
    this.#log = log;
  }

  /** A page at a time. `has` says whether a record is in one of the runs. */
  async *lines(contents: Contents, runs: Iterable<Span>, has: (seq: number) => boolean): AsyncGenerator<string[]> {
    const log = this.#log;
    const all = readRecords(log.tenant, { types: ['evidence.erased'], end: log.size, backwards: true });
    const erasures = await accountingFor(all, has);
    yield [log.header({ ...contents, erasures: erasures.length > 0 ? erasures : undefined })];
    for (const seq of erasures) {
      const { leaves, proof } = await log.prove([seq, seq + 1]);
      for await (const [line = ''] of log.linesOf(seq, leaves)) {
        const record = this.#open(seq, line);
        if (record.type === 'evidence.erased' && record.seal === sealOf(log.tenant, record))
          this.#erasures.take(record);
        yield [proofLine(leaves, proof), wrapped(ERASURE_OPENING, line)];
      }
    }
    for (const run of contents.earlier ?? []) {
      const { leaves, proof } = await log.prove(run);
      yield [proofLine(leaves, proof)];
    }
    for (const run of runs) {
      const { leaves, proof } = await log.prove(run);
      let [seq] = run;
      const written = [proofLine(leaves, proof, contents.part && seq)];
      for await (const lines of log.linesOf(seq, leaves)) {
        for (const line of lines) {
          const record = this.#open(seq++, line);
          const digest = isDecision(record) && record.policyDigest;
          written.push(line);
          if (digest && !this.#policies.has(digest)) written.push(await this.#policy(digest));
        }
        yield written.splice(0);
      }
    }
  }

  #open(seq: number, line: string) {
    const record = this.#erasures.open(seq, line);
    if (!record) throw altered(`in the store, record ${seq} lacks data, and no erasure accounts for that`);
    return record;
  }

  async #policy(digest: string): Promise<string> {
    const { text = '' } = (await this.#log.tenant.row('policies', digest)) ?? {};
    if (digestOfText(text) !== digest) throw altered(`in the store, the policy ${digest} is missing or has changed`);
    this.#policies.add(digest);
    return wrapped(POLICY_OPENING, text);
  }
}
