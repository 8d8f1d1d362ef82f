import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hasPostgres, startCluster } from './postgres.js';
import { SCRATCH } from './scratch.js';

/** Starts the cluster that tests share. Those that crash a database start their own. */
export default async function setup({ provide }) {
  // Each of the tests' deployments leaves a witness there.
  process.env.XDG_STATE_HOME = mkdtempSync(join(tmpdir(), 'procura-state-'));
  process.once('exit', () => rmSync(process.env.XDG_STATE_HOME, { recursive: true, force: true }));
  if (!hasPostgres) {
    const message = 'PostgreSQL is not installed (no initdb), so the tests of the PostgreSQL store';
    if (process.env.PROCURA_REQUIRE_ALL) throw new Error(`${message} cannot run.`);
    console.warn(
      `${message} are skipped: the contract suite on it, replicas, outages, copying and the fault campaign.`,
    );
    return undefined;
  }
  // Autovacuum would visit each of the tests' hundreds of databases once a minute.
  const cluster = await startCluster({ fsync: 'off', full_page_writes: 'off', autovacuum: 'off' }, { parent: SCRATCH });
  provide('cluster', cluster.url);
  return () => cluster.stop();
}
