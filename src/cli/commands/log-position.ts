/** A follower's place in the logs, kept in a file. */
import { renameSync, writeFileSync } from 'node:fs';
import type { EvidenceRecord } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type LogFilter, queryOf } from '../../evidence/filter.ts';
import { everyLog, nextRecords, type Positions, positionsText, readPositions } from '../../evidence/follow.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { readContent } from '../../util/files.ts';
import { isObject } from '../../util/json.ts';

const PAGE = 1000;

interface Options {
  readonly file: string | undefined;
  readonly allTenants: boolean | undefined;
  readonly follow: boolean | undefined;
  readonly signal: AbortSignal;
}

/** The file moves on only when a page has been written out, so after a crash a page may come again, and none is lost. */
export async function* recordsAfter(
  tenant: Tenant,
  filter: LogFilter,
  { file, allTenants, follow, signal }: Options,
): AsyncGenerator<EvidenceRecord> {
  let positions = file === undefined ? new Map() : load(file);
  if (file !== undefined) save(file, positions);
  const following = {
    tenants: async () => (allTenants ? everyLog(tenant, positions.keys()) : [tenant]),
    query: queryOf(filter, tenant.store.nowMs()),
    limit: PAGE,
    isOver: () => !follow || signal.aborted,
  };
  for (let hasMoved = true; !signal.aborted && (follow || hasMoved); ) {
    const page = await nextRecords(following, positions);
    yield* page.records;
    hasMoved = [...page.positions].some(([name, { seq }]) => seq !== positions.get(name)?.seq);
    ({ positions } = page);
    if (file === undefined) continue;
    await new Promise<void>((resolve, reject) =>
      process.stdout.write('', (error) => (error ? reject(error) : resolve())),
    );
    save(file, positions);
  }
}

function load(file: string): Positions {
  const content = readContent(file);
  try {
    if (typeof content !== 'string' && content.isMissing) return new Map();
    if (typeof content !== 'string') throw new Error(content.why);
    const value = JSON.parse(content);
    if (!isObject(value)) throw new Error('it is not a JSON object');
    return readPositions(value);
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `${file} holds no positions: ${messageOf(error)}`);
  }
}

function save(file: string, positions: Positions): void {
  try {
    writeFileSync(`${file}.new`, `${JSON.stringify(positionsText(positions))}\n`, { flush: true });
    renameSync(`${file}.new`, file);
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `${file} cannot be written: ${messageOf(error)}`);
  }
}
