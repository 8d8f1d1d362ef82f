import type { Link } from '../../core/grants/chain.ts';
import { abridge, roomFor } from '../../core/records/abridge.ts';
import type { EvidenceRecord, TransitionEntry } from '../../core/records/record.ts';
import { type Config, findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { pruningOf } from '../../evidence/archived.ts';
import { readRecords } from '../../evidence/log.ts';
import type { CallReceipt, Content, LogEntry } from './disclosure.ts';

const MAX_ENTRIES = 1000;
/** The receipts end with the one that brings their resources and amounts to this size. */
const MAX_RECEIPT_BYTES = 4 * 1024 * 1024;

export interface History extends Required<Pick<Content, 'receipts' | 'log'>> {
  /** The named contexts that the calls came from. */
  contexts: ReadonlySet<string | undefined>;
}

/**
 * What one grant did at one service, from the first `nextSeq` records. Each entry is built field by field:
 * a record also has facts, hints, labels and arguments, which belong to higher levels or to no verifier.
 */
export async function historyOf(tenant: Tenant, grant: Link, service: string, nextSeq: number): Promise<History> {
  const receipts: CallReceipt[] = [];
  const log: LogEntry[] = [];
  const contexts = new Set<string | undefined>();
  /** Each call's last state, or undefined if it never left. */
  const outcomes = new Map<string, string | undefined>();
  const query = { grant: grant.id, from: grant.issuedAtSeq, end: nextSeq, backwards: true };
  let bytes = 0;
  let isComplete = true;
  let hasErased = false;
  for await (const record of readRecords(tenant, query)) {
    isComplete = receipts.length <= MAX_ENTRIES && bytes < MAX_RECEIPT_BYTES;
    if (!isComplete) break;
    const isHere = record.type.startsWith('inspection.')
      ? 'service' in record && record.service === service
      : 'tool' in record && String(record.tool).startsWith(`${service}/`);
    if (!isHere) continue;
    if (log.length <= MAX_ENTRIES) log.push(entryOf(record, tenant.config));
    // One that is `only` about some items of a batch leaves the call as it stood.
    if (record.type === 'transition' && !record.only && !outcomes.has(record.decisionId))
      outcomes.set(record.decisionId, hasLeft(record) ? record.state : undefined);
    if (record.type !== 'decision' || record.effect !== 'allow') continue;
    const { decisionId, time, tool, items = [], requestDigest = '' } = record;
    const outcome = outcomes.get(decisionId);
    outcomes.delete(decisionId);
    if (outcome === undefined) continue;
    hasErased ||= record.erased !== undefined;
    if (record.erased) continue;
    contexts.add(record.context);
    const named = items.flatMap((item) => item.resources);
    const resources = abridge(named, roomFor(items.length));
    const money = items.flatMap((item) => item.money ?? []);
    receipts.push({ decisionId, time, tool, resources, money, requestDigest, outcome });
    bytes += JSON.stringify([resources, money]).length;
  }
  const isWhole = isComplete && !hasErased && grant.issuedAtSeq >= (await pruningOf(tenant)).archived;
  const latest = <T>(entries: T[]) => ({
    entries: entries.slice(0, MAX_ENTRIES).reverse(),
    complete: isWhole && entries.length <= MAX_ENTRIES,
  });
  return { receipts: latest(receipts), log: latest(log), contexts };
}

/** An allowed call can still be stopped, and then the service has no more claim to its resources than to a refused one's. */
const hasLeft = ({ state, cause }: TransitionEntry): boolean => state !== 'reserved' && cause !== 'never_left';

/** A refused call never reached the service, and what it named may be just what the refusal kept from it. */
function entryOf(record: EvidenceRecord, config: Config): LogEntry {
  const { time, type, decisionId, tool, effect, reasonCodes, state, level } = record as LogEntry;
  // The name of a tool that does not exist is free text from the agent.
  const isMadeUp = effect === 'deny' && !('decidedAt' in record) && !findTool(config, String(tool));
  return { time, type, decisionId, tool: isMadeUp ? undefined : tool, effect, reasonCodes, state, level };
}
