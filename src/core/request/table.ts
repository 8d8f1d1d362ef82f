/** A database's table as rules and grants name it. */
import { type Resource, resourceAt, type Segments } from '../grants/resource.ts';

/**
 * A rule that restricts also finds it as `tables/users` and as `public.users`. `elsewhere` are the other schemas in which
 * a name that looks like the catalog's might be found.
 */
export function tableResource(service: string, schema: string, table: string, elsewhere: readonly string[]): Resource {
  const at = (...names: string[]) => ['mcp:', service, 'tables', ...names];
  const aliases = [
    at(table),
    at(`${schema}.${table}`),
    ...elsewhere.flatMap((other) => [at(other, table), at(`${other}.${table}`)]),
  ];
  return { ...resourceAt(at(schema, table)), aliases };
}

export const isTable = ([scheme, , kind]: Segments): boolean => scheme === 'mcp:' && kind === 'tables';

/** A record lists the aliases of all its resources together. This tells which are one table's. */
export function isAliasOfTable(alias: Segments, resource: Segments): boolean {
  const [, , , schema, table] = resource;
  const name = alias.at(-1) ?? '';
  if (!isTable(resource) || table === undefined) return false;
  if (schema === 'pg_catalog') return name === table || name.endsWith(`.${table}`);
  return alias.length === 4 && (name === table || name === `${schema}.${table}`);
}
