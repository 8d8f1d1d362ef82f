/** Programs that pack and unpack files. */

import { read, readAll, remove, touch, write } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { wildcard } from '../patterns.ts';
import { withFlags } from './forms.ts';

/** What an archive holds is not known, so unpacking it is like running code in that folder. */
function unpack(call: Invocation, folder: string, members: readonly string[]): void {
  call.code();
  touch(call, folder, 'update');
  for (const word of members) write(call.with([], [folder]), word);
}

function pack(call: Invocation, words: readonly string[], excluded: readonly string[]): void {
  const tests = excluded.map((pattern) => wildcard(pattern.replace(/^\.\/|\/$/g, '')));
  for (const word of words) {
    readAll(call, word, (below) => {
      const names = below.split('/');
      return ![below, `${below}/`, `${word}/${below}`, ...names].some((each) => tests.some((test) => test(each)));
    });
  }
}

const tar: Program = (given) => {
  // In the old form the letters come first, and their values after them all.
  const [first = '', ...rest] = given.args;
  const old =
    /^[a-zA-Z]+$/.test(first) &&
    [...first].flatMap((letter) => [`-${letter}`, ...(/[fCTXb]/.test(letter) ? rest.splice(0, 1) : [])]);
  const [call, options] = withFlags(given.with(old ? [...old, ...rest] : given.args), {
    values: '-f -C -b --file --directory --exclude --strip-components --transform --owner --group --mode',
    reads: '-T -X --files-from --exclude-from',
    writes: '-g --listed-incremental --index-file --volno-file',
    joined: '--checkpoint',
    runs: '-I -F --to-command --use-compress-program --checkpoint-action --rsh-command --info-script --new-volume-script',
  });
  const archive = options.last('-f --file') ?? '-';
  const folders = options.all('-C --directory');
  if (options.has('-c -r -u --create --append --update')) {
    if (archive !== '-') write(call, archive);
    const named = options.has('-T --files-from') ? [call.found.unknowns.add({ source: '…' })] : [];
    // A -C holds only for the names after it.
    const leading = call.args.find((word) => /^(-C|--dir)/.test(word) || options.operands.includes(word));
    for (const from of folders.length === 0 || leading?.startsWith('-') ? [folders] : [[], folders]) {
      pack(call.with([], from), [...options.operands, ...named], options.all('--exclude'));
    }
    if (options.has('--remove-files')) for (const word of options.operands) remove(call.with([], folders), word, true);
    return;
  }
  read(call, archive);
  if (options.has('-x --extract --get') && !options.has('-O --to-stdout'))
    unpack(call, folders.at(-1) ?? '.', options.operands);
};

const zip: Program = (call) => {
  const cut = call.args.findIndex((word) => word === '-x' || word === '--exclude');
  const options = call.with(cut < 0 ? call.args : call.args.slice(0, cut)).options({ values: '-P -b -n -t' });
  const [archive = '-', ...files] = options.operands;
  if (options.has('-T --unzip-command')) call.code();
  if (archive !== '-') write(call, archive);
  pack(
    call,
    options.has('-@') ? [call.found.unknowns.add({ source: '…' })] : files,
    cut < 0 ? [] : call.args.slice(cut + 1),
  );
  if (options.has('-m --move')) for (const word of files) remove(call, word, true);
};

const unzip: Program = (call) => {
  const options = call.options({ values: '-d -P' });
  const [archive = '-', ...members] = options.operands;
  read(call, archive);
  if (!options.has('-l -t -p -v -c -Z')) unpack(call, options.last('-d') ?? '.', members);
};

/** A file that is compressed lives on beside where it was. */
const compress: Program = (call) => {
  const options = call.options({ values: '-S -T -o' });
  for (const word of options.all('-o')) write(call, word);
  for (const word of options.operands) {
    readAll(call, word);
    if (options.has('-c -l -t --stdout --list --test')) continue;
    touch(call, word, 'update');
    if (/\.(gz|bz2|xz|zst)$/.test(word)) write(call, word.replace(/\.\w+$/, ''));
  }
};

export const ARCHIVES: Programs = {
  'tar gtar bsdtar': tar,
  zip,
  unzip,
  'gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd': compress,
};
