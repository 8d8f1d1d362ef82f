import type { Link } from '../authority/chain.ts';
import type { EvidenceRecord } from '../evidence/record.ts';
import type { Tenant } from '../store/tenant.ts';
import type { CallReceipt, Content, LogEntry } from './disclosure.ts';

const MAX_ENTRIES = 1000;
/** How much of the log one query searches. */
const WINDOW = 2000;

/**
 * What one grant did at one service, from the first `nextSeq` records. Each entry is built field by field:
 * a record also has facts, hints, labels and arguments, which belong to higher levels or to no verifier.
 */
export async function historyOf(
  tenant: Tenant,
  grant: Link,
  service: string,
  nextSeq: number,
): Promise<Required<Pick<Content, 'receipts' | 'log'>>> {
  const receipts: CallReceipt[] = [];
  const log: LogEntry[] = [];
  const outcomes = new Map<string, string>();
  const mention = `"grant":${JSON.stringify(grant.id)}`;
  for (let end = nextSeq; end > grant.issuedAtSeq && receipts.length <= MAX_ENTRIES; end -= WINDOW) {
    const start = Math.max(0, end - WINDOW);
    const lines = await tenant.store.records(tenant.config.tenant, start, end - start, mention);
    for (const line of lines.reverse()) {
      const record: EvidenceRecord = JSON.parse(line);
      const isHere = record.type.startsWith('inspection.')
        ? 'service' in record && record.service === service
        : String(record.tool).startsWith(`${service}/`);
      if (record.grant !== grant.id || !isHere) continue;
      if (log.length <= MAX_ENTRIES) log.push(entryOf(record));
      if (record.type === 'transition' && !outcomes.has(record.decisionId))
        outcomes.set(record.decisionId, record.state);
      if (record.type !== 'decision' || record.effect !== 'allow') continue;
      const { decisionId, time, tool, items = [], requestDigest = '' } = record;
      const resources = items.flatMap((item) => item.resources);
      receipts.push({
        decisionId,
        time,
        tool,
        resources,
        money: items.flatMap(({ money }) => money ?? []),
        requestDigest,
        outcome: outcomes.get(decisionId) ?? '',
      });
    }
    // SQLite answers at once, and a long search must let calls pass.
    await new Promise(setImmediate);
  }
  const latest = <T>(entries: T[]) => ({
    entries: entries.slice(0, MAX_ENTRIES).reverse(),
    complete: entries.length <= MAX_ENTRIES,
  });
  return { receipts: latest(receipts), log: latest(log) };
}

/** A refused call never reached the service, and what it named may be just what the refusal kept from it. */
function entryOf(record: EvidenceRecord): LogEntry {
  const { time, type, decisionId, tool, effect, reasonCodes, state, level } = record as LogEntry;
  const isMadeUp = reasonCodes?.includes('TOOL_NOT_DECLARED');
  return { time, type, decisionId, tool: isMadeUp ? undefined : tool, effect, reasonCodes, state, level };
}
