/** What an edit makes of a file, where the file's name does not say enough. */
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { readUntrusted } from '../util/files.ts';
import { isList, isObject, type Json, type JsonObject } from '../util/json.ts';

/** A file's new text, or the replacements that lead to it. */
export interface Change {
  readonly content?: string | undefined;
  readonly edits?:
    | readonly { readonly old: string; readonly new: string; readonly all?: boolean | undefined }[]
    | undefined;
}

/** Undefined if the change does not fit the text, or could fit it in several ways. */
export function applied(before: string, { content, edits }: Change): string | undefined {
  if (content !== undefined || !edits) return content;
  let text = before;
  for (const edit of edits) {
    const parts = edit.old === '' ? [text, ''] : text.split(edit.old);
    if (parts.length < 2 || (parts.length > 2 && !edit.all)) return undefined;
    text = parts.join(edit.new);
  }
  return text;
}

export const isManifest = (path: string): boolean => basename(path).toLowerCase() === 'package.json';

/** Whether a change could alter what a package runs when a person installs, builds or commits. */
export function changesScripts(path: string, change: Change): boolean {
  if (!isManifest(path)) return false;
  const before = readUntrusted(path);
  const after = applied(before ?? '', change);
  const scriptsIn = (text: string) => {
    const { scripts = {}, husky, 'lint-staged': staged, 'simple-git-hooks': hooks } = JSON.parse(text);
    return [scripts, husky, staged, hooks];
  };
  try {
    return after === undefined || !isDeepStrictEqual(scriptsIn(before ?? '{}'), scriptsIn(after));
  } catch {
    return true;
  }
}

/** The change that a file server's arguments describe, under the names that such servers give them. */
export function changeIn(args: JsonObject): Change {
  const textAt = (object: Json, name: RegExp) =>
    isObject(object)
      ? Object.entries(object).find(
          (entry): entry is [string, string] => name.test(entry[0]) && typeof entry[1] === 'string',
        )?.[1]
      : undefined;
  const pairs = (isList(args.edits) ? args.edits : [args]).map((each) => ({
    old: textAt(each, /^old/i),
    new: textAt(each, /^new/i),
  }));
  const isPair = (pair: (typeof pairs)[number]): pair is { old: string; new: string } =>
    pair.old !== undefined && pair.new !== undefined;
  const content = textAt(args, /^(contents?|text)$/);
  if (pairs.length === 0 || !pairs.every(isPair)) return { content };
  // With both forms, only the server knows which it takes.
  return content === undefined ? { edits: pairs } : {};
}

/** Clients trim a line of `apply_patch` before they look for a heading, and Rust's white space includes U+0085. */
export const trimmed = (line: string): string => line.replaceAll('\u0085', ' ').trim();

export function patchHeading(line: string): { action: string; name: string } | undefined {
  const [, action, name = ''] = /^\*\*\* (Add File|Update File|Delete File|Move to):(.*)$/s.exec(trimmed(line)) ?? [];
  return action === undefined ? undefined : { action, name: name.trim() };
}
