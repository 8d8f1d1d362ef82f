/** What an auditor takes away: evidence and a statement of payments, both of one moment, and the commands that check them. */
import * as z from 'zod';
import type { EvidenceRecord } from '../../core/records/record.ts';
import { DECISION_KINDS } from '../../core/records/terms.ts';
import { quoteWord } from '../../core/request/command.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { Evidence } from '../../engine/admin/evidence.ts';
import { archivedUntil, pruningOf } from '../../evidence/archived.ts';
import { momentOf } from '../../evidence/filter.ts';
import { logSize, readPayers, readRecords } from '../../evidence/log.ts';
import { statementLines } from '../../evidence/payments/csv.ts';
import type { Source } from '../../evidence/payments/histories.ts';
import { PaymentList } from '../../evidence/payments/list.ts';
import { scopeOf } from '../../evidence/payments/scope.ts';
import { narrowing } from '../../evidence/payments/search.ts';
import { storeSource } from '../../evidence/payments/sources.ts';
import { refusal } from '../../util/errors.ts';
import { name, strict } from '../../util/fields.ts';
import { digest } from '../../util/json.ts';
import { formatInstant } from '../../util/time.ts';
import { moneyTools, paymentFilter } from './payments.ts';

/** `key` and `state` apply to the statement alone. */
export const downloadsQuery = strict({
  ...paymentFilter,
  find: name.optional(),
  kind: z.enum(DECISION_KINDS).optional(),
});

type Asked = z.output<typeof downloadsQuery>;

export type Downloads = Awaited<ReturnType<typeof downloads>>;
export type DownloadFile = keyof Downloads['files'];

/** `filter` has its period as instants, and is what to ask each file with. */
export async function downloads(tenant: Tenant, query: Asked) {
  const nowMs = tenant.store.nowMs();
  const [since, until] = (['since', 'until'] as const).map((edge) => {
    const atMs = momentOf(edge, query[edge], nowMs);
    return atMs === undefined ? undefined : formatInstant(atMs);
  });
  const filter = { ...query, since, until, asOf: query.asOf ?? (await logSize(tenant)) };
  const { sinceMs } = await scopeOf(await storeSource(tenant), filter, nowMs);
  const key = await new Evidence(tenant).key();
  const { actor, principal, grant, tool, state, find, kind = 'allow', timeZone } = filter;
  // A browser renames a file whose name is taken, and the commands would then check the other one.
  const stem = `${tenant.config.tenant.replace(/\W/g, '-')}-${digest(filter).slice(-8)}`;
  const files = { evidence: `evidence-${stem}.jsonl`, statement: `payments-${stem}.csv`, key: `evidence-${stem}.key` };
  const flags = {
    since,
    until,
    'time-zone': timeZone,
    grant,
    actor,
    principal,
    tool,
    'business-key': filter.key,
    state,
    find,
  };
  const given = Object.entries(flags).flatMap(([flag, value]) =>
    value === undefined ? [] : `--${flag} ${quoteWord(value)}`,
  );
  const list = `procura payments list --file ${files.evidence} --key ${quoteWord(key)} ${given.join(' ')} --csv`;
  const movesMoney = moneyTools(tenant.config).length > 0 || !(await readPayers(tenant, {}).next()).done;
  const { value: erasure } = await readRecords(tenant, { types: ['evidence.erased'], backwards: true }).next();
  return {
    ...{ filter, files, key },
    verify: `procura evidence verify ${files.evidence} --key ${quoteWord(key)}`,
    /** Undefined where there is no statement, since none of the calls can have paid. */
    compare: movesMoney && kind === 'allow' ? `${list} | diff - ${files.statement}` : undefined,
    archivedUntil: await archivedUntil(tenant, sinceMs),
    hasErasures: erasure !== undefined,
  };
}

/** The text of a file, a part at a time. It throws in place of its end if the log lost anything meanwhile. */
export async function* contentOf(tenant: Tenant, file: DownloadFile, { filter, key, compare }: Downloads) {
  const { archived, revision } = await pruningOf(tenant);
  const source = await storeSource(tenant, filter.asOf);
  async function* paymentsIn(read: Source) {
    const scope = await scopeOf(read, filter, tenant.store.nowMs());
    const list = new PaymentList(read, scope);
    for await (const window of list.windows(await narrowing(tenant, source, scope, moneyTools(tenant.config))))
      yield* list.paymentsIn(window);
  }
  async function sources(take: (record: EvidenceRecord) => void): Promise<void> {
    for await (const _ of paymentsIn(watched(source, take)));
  }

  if (file === 'key') yield `${key}\n`;
  else if (file === 'statement')
    for await (const line of statementLines(paymentsIn(source), paymentsIn(source))) yield `${line}\n`;
  else {
    const { planExport } = await import('../../evidence/export.ts');
    const companion = { asOf: filter.asOf, sources: compare ? sources : undefined };
    yield* (await planExport(tenant, { ...filter, outcome: filter.kind }, archived, companion)).chunks;
  }
  if ((await pruningOf(tenant)).revision !== revision)
    throw refusal('EVIDENCE_BUSY', 'an archive or an erasure changed the log while it was read');
}

const watched = (source: Source, take: (record: EvidenceRecord) => void): Source => ({
  ...source,
  async *read(query) {
    for await (const record of source.read(query)) {
      take(record);
      yield record;
    }
  },
});
