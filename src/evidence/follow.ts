/** Reading on from a position, for those who must have every record once and in order, or be told why they cannot. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { EvidenceRecord } from '../core/records/record.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { PAGE_BYTES } from '../store/rows.ts';
import { refusal } from '../util/errors.ts';
import { pruningOf, whereArchived } from './archived.ts';
import { logSize, type Query, readPages, readRecords } from './log.ts';

const LOOK_EVERY_MS = 200;
/** However many logs it follows, a reader that has no news keeps the store busy for a tenth of its time at most. */
const REST_FOR_EACH_MS = 9;

/**
 * The `seq` of the next record. A store that goes back in time uses its numbers again, so a position also has the
 * `time` of the record before, as in `5000@2027-01-04T09:30:00.000Z`. Without that, only a shorter log shows a loss.
 */
export interface Position {
  readonly seq: number;
  readonly time?: string | undefined;
}

/** By tenant. One that has none starts at its first record that is not archived. */
export type Positions = ReadonlyMap<string, Position>;

export const positionText = ({ seq, time }: Position): string => (time === undefined ? `${seq}` : `${seq}@${time}`);

export function readPosition(given: unknown): Position {
  const [, seq, time] =
    /^(\d{1,15})(?:@(\d{4}-[\d-]{5}T[\d:.]{12}Z))?$/.exec(typeof given === 'object' ? '' : String(given)) ?? [];
  if (seq !== undefined) return { seq: Number(seq), time };
  throw refusal(
    'ARGUMENTS_INVALID',
    'from: give a whole number from 0, or a position such as 5000@2027-01-04T09:30:00.000Z',
  );
}

/** How many records are durable. Others can see a commit a moment before it is. */
export async function durableSize(tenant: Tenant): Promise<number> {
  const size = await logSize(tenant);
  if (!tenant.store.isReadOnly) await tenant.store.flush();
  return size;
}

async function positionAt(tenant: Tenant, seq: number): Promise<Position> {
  if (seq === 0) return { seq };
  for await (const { time } of readRecords(tenant, { from: seq - 1, end: seq })) return { seq, time };
  const { archived, last } = await pruningOf(tenant);
  return { seq, time: archived === seq ? last?.time : undefined };
}

export const firstPosition = async (tenant: Tenant): Promise<Position> =>
  positionAt(tenant, (await pruningOf(tenant)).archived);

/** Throws unless the log still has the history that led to the position, and every record since. */
async function requirePosition(tenant: Tenant, position: Position): Promise<void> {
  const { seq, time } = position;
  const [size, found] = [await logSize(tenant), await positionAt(tenant, seq)];
  const { archived } = await pruningOf(tenant);
  const name = tenant.config.tenant;
  if (seq < archived) {
    const advice = `${await whereArchived(tenant)} Then go on from ${archived}.`;
    throw refusal('POSITION_ARCHIVED', `records ${seq} to ${archived - 1} of ${name} have left the store.${advice}`);
  }
  if (seq > size || (time !== undefined && time !== found.time)) {
    const advice = 'Keep what you have read, and go on from the last record that both have.';
    const why = `the store has gone back in time, or the position is another log's. It has ${size} records`;
    throw refusal('POSITION_LOST', `the log of ${name} does not lead to ${positionText(position)}: ${why}.\n${advice}`);
  }
}

/** A page may end short of `limit`. */
export async function pageFrom(tenant: Tenant, query: Query & { from: number; end: number }, limit: number) {
  const records: EvidenceRecord[] = [];
  let bytes = 0;
  for await (const page of readPages(tenant, query)) {
    bytes += page.bytes;
    for (const record of page.records)
      if (records.push(record) === limit) return { records, next: record.seq + 1, bytes };
    if (bytes >= PAGE_BYTES) return { records, next: page.reached, bytes };
  }
  return { records, next: query.end, bytes };
}

/** It checks last, so that an archive or a loss that overtakes the reading is noticed too. */
async function readOn(tenant: Tenant, start: Position, query: Query, limit: number) {
  const tip = await positionAt(tenant, await durableSize(tenant));
  const { records, next, bytes } = await pageFrom(
    tenant,
    { ...query, from: start.seq, end: Math.max(start.seq, tip.seq) },
    limit,
  );
  const position = await positionAt(tenant, next);
  await requirePosition(tenant, start);
  await requirePosition(tenant, tip);
  return { records, position, bytes };
}

export interface Following {
  /** The tenants as they are now, since one may be added during a wait. */
  tenants(): Promise<readonly Tenant[]>;
  readonly query: Query;
  readonly limit: number;
  /** Ends a wait. */
  isOver(): boolean;
}

/** The next records, each tenant's in order, and the positions after them. If there are none, it waits for some. */
export async function nextRecords({ tenants, query, limit, isOver }: Following, from: Positions) {
  const positions = new Map(from);
  const checked = new Set<string>();
  const records: EvidenceRecord[] = [];
  let bytes = 0;
  while (true) {
    const startedMs = performance.now();
    let hasMoved = false;
    // Those that are furthest behind go first, so that a busy tenant keeps no other waiting.
    const timeOf = ({ config }: Tenant) => positions.get(config.tenant)?.time ?? '';
    for (const tenant of (await tenants()).toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)))) {
      const name = tenant.config.tenant;
      const start = positions.get(name) ?? (await firstPosition(tenant));
      if (checked.has(name) && start.seq === (await logSize(tenant))) continue;
      const page = await readOn(tenant, start, query, limit - records.length);
      checked.add(name);
      positions.set(name, page.position);
      records.push(...page.records);
      bytes += page.bytes;
      hasMoved ||= page.position.seq > start.seq;
      if (records.length === limit || bytes >= PAGE_BYTES) return { records, positions };
    }
    if (records.length > 0 || isOver()) return { records, positions };
    const restMs = Math.max(LOOK_EVERY_MS, hasMoved ? 0 : REST_FOR_EACH_MS * (performance.now() - startedMs));
    for (let restedMs = 0; restedMs < restMs && !isOver(); restedMs += LOOK_EVERY_MS) await sleep(LOOK_EVERY_MS);
  }
}

/** Every tenant that has a log, and those that a reader knows of, in case the store has lost one. */
export async function everyLog(tenant: Tenant, known: Iterable<string>): Promise<Tenant[]> {
  return Array.from(new Set([...(await tenant.store.tenants()), ...known]), (name) => tenant.sibling(name));
}

export const positionsText = (positions: Positions): Record<string, string> =>
  Object.fromEntries(Array.from(positions, ([name, position]) => [name, positionText(position)]));

export const readPositions = (given: object): Positions =>
  new Map(Object.entries(given).map(([name, text]) => [name, readPosition(text)]));
