/** The files that a coding agent's editor writes, moves or deletes in one call. */

import { existsSync } from 'node:fs';
import * as z from 'zod';
import type { Effect, Resolver, Scope } from '../../core/request/resolver.ts';
import { invalidArgument, readArgument } from '../../core/request/template.ts';
import { changesScripts, isManifest } from '../edits.ts';
import { fileEffect } from '../file.ts';
import { realPath } from '../paths.ts';

const edit = z.object({ old: z.string(), new: z.string(), all: z.boolean().optional() });

/** With neither `content` nor `edits`, how the file changes is not known. */
export const fileChanges = z
  .array(
    z.object({
      path: z.string(),
      content: z.string().optional(),
      edits: z.array(edit).optional(),
      to: z.string().optional(),
      delete: z.boolean().optional(),
    }),
  )
  .min(1);

export type FileChange = z.output<typeof fileChanges>[number];

function effectsOf(change: FileChange, scope: Scope): Effect[] {
  const { path, to } = change;
  if (change.delete) return [fileEffect(path, ['delete'], scope, { carriesFolders: true })];
  const target = to ?? path;
  const written = fileEffect(target, [existsSync(target) ? 'update' : 'create'], scope, {});
  const runsLater = to === undefined ? changesScripts(realPath(path), change) : isManifest(to);
  const effects = [runsLater ? { ...written, traits: [...(written.traits ?? []), 'runs_later' as const] } : written];
  // A file that is moved lives on under its new name.
  return to === undefined ? effects : [fileEffect(path, ['update'], scope, {}), ...effects];
}

export const changes: Resolver = {
  kind: 'changes',
  reads: [['files']],
  finds: ['create', 'delete', 'update'],
  shape: { parts: ['file:', ''], deep: true },
  ifMissing: 'refuse',
  resolve(args, scope) {
    const files = fileChanges.safeParse(args.files).data;
    if (!files) throw invalidArgument(['files'], 'must be a list of files, each with a path');
    return { effects: files.flatMap((file) => readArgument(['files'], () => effectsOf(file, scope))), rewrites: [] };
  },
};
