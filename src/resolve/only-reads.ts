/** A tool that both reads and writes, and whose arguments say which. */
import type { Declaration } from '../core/request/declaration.ts';
import { isList, isObject, type Json, type JsonObject } from '../util/json.ts';

/** Some servers take `Action` or `dry-run` for the argument that they know as `action` or `dry_run`. */
const loose = (key: string): string => key.normalize('NFKC').toLowerCase().replace(/[_-]/g, '');

/** Every value that a server might take for the argument, in any item of a list on the way. Null is none. */
function valuesAt(value: Json, path: readonly string[]): Json[] {
  if (isList(value) && value.length > 0) return value.flatMap((item) => valuesAt(item, path));
  const [key, ...rest] = path;
  if (key === undefined || !isObject(value)) return [isList(value) ? null : value];
  const given = Object.keys(value).filter((each) => loose(each) === loose(key));
  return [...(given.includes(key) ? [] : [null]), ...given.flatMap((each) => valuesAt(value[each] ?? null, rest))];
}

/** Whether each argument of `only_reads` has one of the values that are listed for it. */
export const callOnlyReads = ({ only_reads }: Pick<Declaration, 'only_reads'>, args: JsonObject): boolean =>
  only_reads !== undefined &&
  Object.entries(only_reads).every(([name, harmless]) =>
    valuesAt(args, name.split('.')).every((value) => harmless.some((each) => each === value)),
  );
