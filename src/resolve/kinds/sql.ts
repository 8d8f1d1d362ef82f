/** `{ sql: ARGUMENT }`: SQL statements, in one text or a list of texts. */
import * as z from 'zod';
import { ANY } from '../../core/grants/resource.ts';
import type { Resolver } from '../../core/request/resolver.ts';
import { invalidArgument } from '../../core/request/template.ts';
import { argumentPath, listOf, oneOf, strict } from '../../util/fields.ts';
import { isList, valueAt } from '../../util/json.ts';
import { loadParser } from '../sql/parser.ts';
import { readSql } from '../sql/read.ts';

const entry = strict({
  sql: argumentPath,
  dialect: oneOf(['postgresql', 'any']).default('any'),
  search_path: listOf(z.string().min(1))
    .refine((schemas) => schemas.length > 0 && schemas.length <= 16, 'must name 1 to 16 schemas')
    .default(['public']),
  optional: z.boolean().optional(),
});

export const sql = entry.transform(
  ({ sql: argument, dialect, search_path: searchPath, optional }): Resolver => ({
    kind: 'sql',
    reads: [argument],
    finds: ['change_privilege', 'communicate', 'create', 'delete', 'execute', 'read', 'subscribe', 'update'],
    shape: { parts: ['mcp:', ANY], deep: true },
    ifMissing: optional ? 'skip' : 'refuse',
    load: loadParser,
    resolve(args, scope) {
      const value = valueAt(args, argument) ?? undefined;
      if (value === undefined && optional) return { effects: [], rewrites: [] };
      const texts = isList(value) ? value : [value];
      if (!texts.every((text) => typeof text === 'string'))
        throw invalidArgument(argument, value === undefined ? 'is missing' : 'must be text, or a list of texts');
      return { ...readSql(texts, { searchPath, isPostgres: dialect === 'postgresql' }, scope), rewrites: [] };
    },
  }),
);
