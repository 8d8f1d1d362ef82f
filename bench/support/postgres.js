import { hasPostgres, startCluster } from '../../test/support/postgres.js';

export const NO_POSTGRES = 'Skipped PostgreSQL: its server binaries are not installed.';

/** A throwaway cluster, or undefined if none can be started here. */
export async function postgres(scope) {
  if (!hasPostgres) return undefined;
  const cluster = await startCluster();
  scope.defer(() => cluster.stop());
  return cluster;
}
