import { randomUUID } from 'node:crypto';
import { deploy, payer } from './deployment.js';

const REAL_CALLS = 400;
const RECORDS_A_COMMIT = 5000;

/** A deployment whose log has `size` records: those of real calls, then copies of them under new ids and invoices. */
export async function longLog(scope, size) {
  const deployment = await deploy(scope, { limits: { store_timeout: '60s' } });
  await Promise.all(Array.from({ length: REAL_CALLS }, payer(deployment)));
  const entries = [];
  let count = 0;
  for await (const { v, tenant, seq, time, salt, ...entry } of deployment.procura.evidence.log()) {
    if (entry.decisionId) entries.push(entry);
    count++;
  }
  entries.sort((a, b) => a.decisionId.localeCompare(b.decisionId));
  let decisionId = randomUUID();
  const apply = (books) => {
    for (const end = Math.min(size, count + RECORDS_A_COMMIT); count < end; count++) {
      const entry = entries[count % entries.length];
      if (entry.type === 'decision') decisionId = randomUUID();
      books.record({ ...entry, decisionId, args: entry.args && { ...entry.args, invoice: `copy-${count}` } });
    }
  };
  while (count < size) await deployment.engine.tenant.commit({ reads: [], apply });
  return deployment;
}
