/** The files that a patch in the format of `apply_patch` changes. Codex and opencode both take it. */
import { patchHeading, trimmed } from '../../../resolve/edits.ts';
import type { FileChange } from '../../../resolve/kinds/changes.ts';
import type { BuiltInCall } from '../client.ts';
import { edit, malformed, pathIn } from './calls.ts';

interface Section {
  readonly action: string;
  readonly path: string;
  readonly lines: string[];
  to?: string;
}

const side = (lines: readonly string[], without: string): string =>
  lines.flatMap((line) => (line.startsWith(without) ? [] : `${line.slice(1)}\n`)).join('');

/** Undefined if the hunks do not say for certain what the file becomes. */
function editsOf(lines: readonly string[]): FileChange['edits'] {
  const hunks: string[][] = [[]];
  for (const line of lines) {
    if (line.startsWith('@@')) hunks.push([]);
    else if (/^([-+ ]|$)/.test(line)) hunks.at(-1)?.push(line);
    else if (trimmed(line) !== '*** End of File') return undefined;
  }
  const edits = hunks.filter((hunk) => hunk.length > 0).map((hunk) => ({ old: side(hunk, '+'), new: side(hunk, '-') }));
  return edits.some(({ old }) => old === '') ? undefined : edits;
}

function changeOf({ action, path, lines, to }: Section, isCertain: boolean): FileChange {
  if (action === 'Delete File') return { path, delete: true };
  const file = to === undefined ? { path } : { path, to };
  if (!isCertain) return file;
  if (action === 'Add File')
    return lines.every((line) => line.startsWith('+')) ? { ...file, content: side(lines, '-') } : file;
  const edits = editsOf(lines);
  return edits ? { ...file, edits } : file;
}

export function patched(patch: string, cwd: string): BuiltInCall {
  const sections: Section[] = [];
  let isCertain = true;
  for (const line of patch.split(/\r?\n/)) {
    const { action, name = '' } = patchHeading(line) ?? {};
    const current = sections.at(-1);
    if (action === undefined) {
      current?.lines.push(line);
      continue;
    }
    // An indented heading may be a line of context. It counts as a file, and no hunk is then believed.
    isCertain &&= line.startsWith('***');
    if (name === '' || line.includes('\u0085')) throw malformed('the patch has a heading that names no file');
    const path = pathIn(cwd, name);
    if (action !== 'Move to') sections.push({ action, path, lines: [] });
    else if (current?.action === 'Update File' && current.to === undefined) current.to = path;
    else throw malformed('"Move to" must follow "Update File" in a patch');
  }
  const last = sections.at(-1);
  if (!last) throw malformed('the patch names no file');
  const end = last.lines.findLastIndex((line) => trimmed(line) === '*** End Patch');
  if (end >= 0) last.lines.length = end;
  // A second change of a file applies to what the first has made of it.
  isCertain &&= new Set(sections.map(({ path }) => path)).size === sections.length;
  return edit(...sections.map((section) => changeOf(section, isCertain)));
}

const HERE_DOCUMENT =
  /^\s*(?:cd +(?:([\w./][\w./-]*)|'([^']+)'|"([^"$`\\]+)") *&& *)?apply_?patch *<< *(['"]?)(\w+)\4 *$/;

/** Codex applies a patch itself when a command is nothing but `apply_patch` with a here-document. */
export function patchedByShell(command: string, cwd: string): BuiltInCall | undefined {
  const [first = '', ...lines] = command.trim().split('\n');
  const [, bare, single, double, quote, delimiter] = HERE_DOCUMENT.exec(first) ?? [];
  if (delimiter === undefined || lines.indexOf(delimiter) !== lines.length - 1) return undefined;
  const patch = lines.slice(0, -1).join('\n');
  return quote || !/[$`\\]/.test(patch) ? patched(patch, pathIn(cwd, bare ?? single ?? double)) : undefined;
}
