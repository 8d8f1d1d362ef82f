/** Programs whose script or input says which files they change. */
import { patchHeading } from '../../edits.ts';
import { inputOf, mentions, read, remove, textOf, write } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { isKnown } from '../unknown.ts';
import { withFlags } from './forms.ts';

/** Reports the files that a sed script names. False if it starts a program, or cannot be followed. */
function followSed(call: Invocation, script: string): boolean {
  let at = 0;
  const take = (pattern: RegExp): string => {
    pattern.lastIndex = at;
    const text = pattern.exec(script)?.[0] ?? '';
    at += text.length;
    return text;
  };
  const skipTo = (end: string | undefined, isRegex: boolean): boolean => {
    while (at < script.length && script[at] !== end) {
      if (!(isRegex && take(/\[\^?\]?(?:\[:\w+:\]|[^\]\n]){0,256}\]/y))) at += script[at] === '\\' ? 2 : 1;
    }
    return at++ < script.length;
  };
  for (take(/[\s;]*/y); at < script.length; take(/[\s;]*/y)) {
    take(/[\d\s$,~+!\0]*/y);
    const command = script[at++] ?? '';
    if (command === '/' || command === '\\') {
      if (!skipTo(command === '/' ? '/' : script[at++], true)) return false;
      take(/[IM]*/y);
    } else if (command === 's' || command === 'y') {
      const end = script[at++];
      if (!skipTo(end, command === 's') || !skipTo(end, false)) return false;
      if (take(/[gpiImMe\d]*/y).includes('e')) return false;
    } else if (/[aic]/.test(command)) skipTo('\n', false);
    else if (/[rRwW]/.test(command)) (/r/i.test(command) ? read : write)(call, take(/.*/y).trim());
    else if (command === '#') take(/.*/y);
    else if (/[:btT]/.test(command)) take(/[^;\n]*/y);
    else if (!/^[{}=dDgGhHlnNpPqQxzF;]?$/.test(command)) return false;
  }
  return true;
}

const sed: Program = (given) => {
  // BSD's sed takes the backup's suffix as a word of its own.
  const args = given.args.filter(
    (word, index) => given.args[index - 1] !== '-i' || !/^(\.\w+)?$/.test(word) || index > given.args.length - 3,
  );
  const [call, options] = withFlags(given.with(args), {
    values: '-e -l --expression --line-length',
    plain:
      '-n -r -s -u -z -E --quiet --silent --regexp-extended --separate --null-data --in-place --posix --debug --follow-symlinks',
    joined: '-i -I',
    reads: '-f --file',
  });
  const isStated = options.has('-e --expression -f --file');
  const scripts = isStated ? options.all('-e --expression') : options.operands.slice(0, 1);
  const fromFiles = options.all('-f --file').map((file) => textOf(call, file) ?? 'e');
  const script = [...scripts, ...fromFiles].join('\n');
  const isOpen = call.found.unknowns.in(script).some(({ like }) => like === undefined);
  if (!followSed(call, script) || isOpen) call.code();
  const isInPlace = options.flags.some(([flag]) => /^(-i|-I|--i.*)$/.test(flag));
  for (const word of options.operands.slice(isStated ? 0 : 1)) (isInPlace ? write : read)(call, word);
};

const awk: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '-F -v -i -e --field-separator --assign --include --source',
    plain: '-b -c -M -P --posix --traditional --csv',
    runs: '-f --file -l --load -E',
  });
  const isStated = options.has('-f --file -e --source -E');
  const script = (isStated ? options.all('-e --source') : options.operands.slice(0, 1)).join('\n');
  for (const [, sign, file] of script.matchAll(
    /(?:\bprintf?\b[^;{}\n]{0,512}?(>)|\bgetline\b[^;{}\n<]{0,64}<)\s*"([^"\n]+)"/g,
  )) {
    (sign ? write : read)(call, file as string);
  }
  const bare = script
    .replace(/"(?:[^"\\\n]|\\.){0,4096}"/g, '""')
    .replace(/(?<=^|[~(,!&|{};\s])\/(?:[^/\\\n]|\\.){1,512}\//g, '//');
  const actsAlone =
    /\bsystem\b|\bARGV\b|\bENVIRON\b|@|(?<!\|)\|(?!\|)|\bprintf?\b[^;{}\n]{0,512}>(?![>=]|\s*""\s*([;}\n]|$))|\bgetline\b[^;{}\n]{0,64}<(?!\s*"")/;
  if (actsAlone.test(bare) || !isKnown(script)) call.code();
  const isInPlace = options.all('-i --include').includes('inplace');
  for (const word of options.operands.slice(isStated ? 0 : 1))
    if (!/^\w+=/.test(word)) (isInPlace ? write : read)(call, word);
};

/** `patch` and `git apply` write the files that the patch names. */
export const applyPatch: Program = (given) => {
  const isGit = given.name === 'git';
  const [call, options] = withFlags(given, {
    values: '-p -i -F -z --strip --input --exclude --include',
    writes: isGit ? '--build-fake-ancestor' : '-o -r --output --reject-file',
    folder: '-d --directory',
  });
  const files = isGit ? options.operands : [...options.all('-i --input'), ...options.operands.slice(1)];
  for (const word of files) read(call, word);
  if (options.has('--dry-run --check --stat --numstat --abort --continue --skip') && !options.has('--apply')) return;
  if (!isGit && options.operands[0] !== undefined) return write(call, options.operands[0]);
  const strip = Number(options.last('-p --strip') ?? (isGit ? 1 : 0));
  for (const text of files.some((word) => word !== '-') ? files.map((word) => textOf(call, word)) : [inputOf(call)]) {
    if (text === undefined || call.found.unknowns.whole(text) || /^(\+\+\+|---) "/m.test(text)) return call.code();
    for (const [, from = '', to = ''] of text.matchAll(/^--- ([^\t\r\n]+).*\r?\n\+\+\+ ([^\t\r\n]+)/gm)) {
      const name = (to === '/dev/null' ? from : to).trimEnd().split('/').slice(strip).join('/');
      (to === '/dev/null' ? remove : write)(call, name);
    }
    for (const [, name] of text.matchAll(/^(?:rename|copy) (?:from|to) (.+)$/gm)) write(call, name as string);
  }
};

/** The patches that Codex's agents write. */
const applyEdits: Program = (call) => {
  const text = call.args[0] ?? inputOf(call);
  if (text === undefined || call.found.unknowns.whole(text)) return call.unreadable();
  for (const { action, name } of text.split('\n').flatMap((line) => patchHeading(line) ?? []))
    (action === 'Delete File' ? remove : write)(call, name);
};

const editor: Program = (call) => {
  call.code();
  mentions(call, call.args);
  for (const word of call.options({ values: '-c --cmd -S -u' }).operands) if (!word.startsWith('+')) write(call, word);
};

export const EDITORS: Programs = {
  'sed gsed': sed,
  'awk gawk mawk nawk': awk,
  patch: applyPatch,
  'apply_patch applypatch': applyEdits,
  'ed ex vi vim nvim nano emacs': editor,
};
