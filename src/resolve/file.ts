/** A file of this machine as a resource, and what is done to it as an effect. Every resolver of paths comes here. */

import { basename, dirname, join } from 'node:path';
import { type Resource, resourceAt, type Segments } from '../core/grants/resource.ts';
import type { Verb } from '../core/grants/verbs.ts';
import type { Effect, Scope, Trait } from '../core/request/resolver.ts';
import { readUntrusted } from '../util/files.ts';
import { fold } from '../util/text.ts';
import { absolutePath, fileSegments, isFolder, pathOfSegments, realPath, shareOf } from './paths.ts';

const MAX_KEY_FILE_BYTES = 8192;

/** An argument as the tool will receive it, and the resources that it names. */
export interface Located {
  readonly value: string;
  readonly resources: readonly Resource[];
  /** It lies in a file system of the server's own. */
  readonly isForeign?: boolean | undefined;
}

export interface FileUse {
  readonly base?: string | undefined;
  /** Those of Procura's files that this use may not touch. */
  readonly ownFiles: Scope['ownFiles'];
  /** The call deletes or moves what it names, so a link there is itself the object. */
  readonly removes?: boolean;
  /** The call can take a folder with all that is in it. */
  readonly carriesFolders?: boolean | undefined;
}

export const startsWith = (segments: Segments, prefix: Segments): boolean =>
  prefix.every((segment, index) => segment === segments[index]);

/** `files` are in the folded form in which Procura's own are listed. */
export function isUnderAny(files: readonly Segments[], path: string): boolean {
  const folded = fileSegments(path).map(fold);
  return files.some((each) => startsWith(folded, each));
}

export const onlyReads = (verbs: readonly Verb[]): boolean =>
  verbs.every((verb) => verb === 'read' || verb === 'discover' || verb === 'query');

/** A coding agent may read the rules that it works under. */
export const ownFilesFor = (verbs: readonly Verb[], scope: Scope): Scope['ownFiles'] =>
  scope.hasCodingAgent && onlyReads(verbs) ? scope.privateFiles : scope.ownFiles;

export function locatePath(text: string, use: FileUse): Located {
  const written = absolutePath(text, use.base);
  // To look at another machine's share is to log in to it, so only those that the configuration is about are looked at.
  const share = shareOf(written)?.map(fold);
  const known = share && [...use.ownFiles, fileSegments(use.base ?? '').map(fold)];
  if (share && !known?.some((each) => startsWith(each, share))) {
    const forbidden = 'is on a network share or a device that the project is not on';
    return { value: written, resources: [{ ...resourceAt(fileSegments(written)), forbidden }] };
  }
  const real = realPath(written);
  const value = use.removes && real !== written ? join(realPath(dirname(written)), basename(written)) : real;
  const folder = use.carriesFolders && isFolder(real);
  const resources = (value === real ? [real] : [value, real]).map((path): Resource => {
    const segments = fileSegments(path);
    const folded = segments.map(fold);
    const isOwn = use.ownFiles.some((own) => startsWith(folded, own) || (folder && startsWith(own, folded)));
    const aliases = [...(path === written ? [] : [fileSegments(written)]), ...aliasesByContent(path)];
    return {
      ...resourceAt(segments),
      ...(aliases.length > 0 && { aliases }),
      ...(folder && { folder }),
      ...(isOwn && { forbidden: "holds Procura's own configuration, policy, keys or store" }),
    };
  });
  return { value, resources };
}

/** A cloud provider names a service account's key after its project, so only what it holds tells it from other JSON. */
export function aliasesByContent(path: string): Segments[] {
  const text = path.endsWith('.json') ? readUntrusted(path, MAX_KEY_FILE_BYTES) : undefined;
  const isKey = text?.includes('"service_account"') && text.includes('"private_key"');
  return isKey ? [fileSegments(join(dirname(path), 'service-account.json'))] : [];
}

/** What rules should know of doing this to these resources, besides their names. */
export function traitsOfFiles(
  verbs: readonly Verb[],
  resources: readonly Resource[],
  { workspace, hasCodingAgent }: Scope,
): Trait[] {
  if (!hasCodingAgent) return [];
  if (resources.some(({ segments }) => segments[0] !== 'file:')) return [];
  const paths = resources.map(({ segments }) => pathOfSegments(segments));
  if (paths.some((path) => !workspace.isInside(path, onlyReads(verbs) ? 'read' : 'write'))) return ['outside'];
  return verbs.includes('delete') && paths.every((path) => workspace.isRecoverable(path)) ? ['recoverable'] : [];
}

/** The effect of one use of one path. `base` is where a relative path starts. Throws a RangeError that names the cause. */
export function fileEffect(
  text: string,
  verbs: readonly Verb[],
  scope: Scope,
  use: Pick<FileUse, 'base' | 'carriesFolders'>,
): Effect {
  const { resources } = locatePath(text, {
    ...use,
    ownFiles: ownFilesFor(verbs, scope),
    removes: verbs.includes('delete'),
  });
  for (const { uri } of resources) scope.count(uri);
  return { verbs, resources, traits: traitsOfFiles(verbs, resources, { ...scope, hasCodingAgent: true }) };
}
