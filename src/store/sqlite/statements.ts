/** The statements on a table of rows. */

export function statementsFor(table: string) {
  const select = `SELECT id, lookup, due, body FROM ${table} WHERE tenant = ?`;
  // Left to itself, the planner reads all of a tenant's rows in a table that has no rowid.
  const byLookup = `SELECT id, lookup, due, body FROM ${table} INDEXED BY ${table}_lookup WHERE tenant = ?`;
  return {
    id: `${select} AND id = ?`,
    lookup: `${byLookup} AND lookup = ?`,
    prefix: `${byLookup} AND lookup >= ? AND lookup < ? ORDER BY lookup`,
    after: `${select} AND id > ? ORDER BY id`,
    open: `${byLookup} AND lookup IS NOT NULL`,
    all: select,
    due: `${select} AND due <= ? ORDER BY due`,
    put: `INSERT OR REPLACE INTO ${table} VALUES (?, ?, ?, ?, ?)`,
    remove: `DELETE FROM ${table} WHERE tenant = ? AND id = ?`,
  };
}

const SQL: Record<string, ReturnType<typeof statementsFor>> = {};
export const sqlFor = (table: string) => (SQL[table] ??= statementsFor(table));
