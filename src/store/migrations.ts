import { refusal } from '../util/errors.ts';

/** The few words in which the two databases differ. */
export interface Dialect {
  /** Goes before each table's name. */
  readonly prefix: string;
  readonly key: string;
  readonly integer: string;
  /** Ends the definition of a table with small rows. */
  readonly compact: string;
}

/** One step in the index for each tenant, where DISTINCT would read every line. */
export const everyTenant = ({ prefix }: Dialect): string => `
  WITH RECURSIVE tenants (name) AS (
    SELECT min(tenant) FROM ${prefix}evidence
    UNION ALL SELECT (SELECT min(tenant) FROM ${prefix}evidence WHERE tenant > name) FROM tenants WHERE name IS NOT NULL
  ) SELECT name FROM tenants WHERE name IS NOT NULL`;

const rowTable = ({ prefix, key, integer, compact }: Dialect, name: string, isSmall: boolean) => `
  CREATE TABLE ${prefix}${name} (
    tenant ${key} NOT NULL, id ${key} NOT NULL, lookup ${key}, due ${integer}, body TEXT NOT NULL,
    PRIMARY KEY (tenant, id)
  ) ${isSmall ? compact : ''};
  CREATE INDEX ${name}_lookup ON ${prefix}${name} (tenant, lookup) WHERE lookup IS NOT NULL;
  CREATE INDEX ${name}_due ON ${prefix}${name} (tenant, due) WHERE due IS NOT NULL;`;

const postingTables = ({ prefix, key, integer }: Dialect): string => `
  CREATE TABLE ${prefix}index_blocks (
    tenant ${key} NOT NULL, block INTEGER NOT NULL, cleared INTEGER NOT NULL, covered INTEGER NOT NULL,
    earliest ${integer}, latest ${integer},
    PRIMARY KEY (tenant, block)
  );
  CREATE TABLE ${prefix}index_shards (
    tenant ${key} NOT NULL, block INTEGER NOT NULL, shard INTEGER NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (tenant, block, shard)
  );`;

/**
 * The store's format is the number of these that have run. One that was released never changes, so it
 * names its own tables and does not follow the ledger's list.
 */
const MIGRATIONS: readonly ((dialect: Dialect) => string)[] = [
  (dialect) => `
    CREATE TABLE ${dialect.prefix}settings (id ${dialect.key} PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE ${dialect.prefix}evidence (
      tenant ${dialect.key} NOT NULL, seq ${dialect.integer} NOT NULL, body TEXT NOT NULL,
      PRIMARY KEY (tenant, seq)
    );
    ${['standings', 'accounts', 'blocks', 'contexts', 'nonces', 'keys', 'reservations', 'holdings', 'agents', 'operators', 'marks', 'checkpoints', 'subtrees'].map((name) => rowTable(dialect, name, true)).join('')}
    ${['grants', 'approvals', 'policies', 'bundles', 'releases', 'pins'].map((name) => rowTable(dialect, name, false)).join('')}`,
  (dialect) => ['sessions', 'passkeys'].map((name) => rowTable(dialect, name, false)).join(''),
  // No table changes, but rows do. This keeps older processes out, and `deployment/upgrade` rewrites them.
  () => '',
  (dialect) => rowTable(dialect, 'logins', false),
  (dialect) => `
    CREATE TABLE ${dialect.prefix}journal (
      tenant ${dialect.key} NOT NULL, position ${dialect.integer} NOT NULL, stamp TEXT NOT NULL, body TEXT NOT NULL,
      PRIMARY KEY (tenant, position)
    );
    ${postingTables(dialect)}`,
  (dialect) => ['payments', 'tallies', 'aliases'].map((name) => rowTable(dialect, name, name === 'aliases')).join(''),
];

export const STORE_VERSION = MIGRATIONS.length;

/** The setting which says that every row has today's form, which format 3 gave it. */
export const UPGRADED = 'rows of format 3';

export function requireKnownVersion(version: number): void {
  if (version <= STORE_VERSION) return;
  throw refusal(
    'CONFIGURATION_INVALID',
    `the store has format ${version}, from a newer Procura; this one reads up to format ${STORE_VERSION}. Upgrade Procura.`,
  );
}

/** The statements that bring a store of `version` up to date. The caller runs them in one transaction, under a lock. */
export function migrationFrom(version: number, dialect: Dialect): string {
  requireKnownVersion(version);
  return MIGRATIONS.slice(version)
    .map((migration) => migration(dialect))
    .join('\n');
}
