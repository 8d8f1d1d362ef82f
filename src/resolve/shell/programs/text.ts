/** Programs that read, list or print. */
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { isFolder } from '../../paths.ts';
import { append, list, read, replace, write } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { entriesOf } from '../patterns.ts';
import { isKnown } from '../unknown.ts';
import { both, inert, lister, onFiles, reader, treeReader, withFlags } from './forms.ts';
import { printsEnvironment } from './system.ts';

const cat: Program = (call) => {
  const { operands, flags } = call.options();
  for (const word of operands) read(call, word);
  if (flags.length > 0) return undefined;
  return operands.length === 0 ? call.text : operands.join() === '/dev/null' ? '' : undefined;
};

const echo: Program = ({ args }) => {
  const start = args.findIndex((word) => !/^-[neE]+$/.test(word));
  const text = start < 0 ? '' : args.slice(start).join(' ');
  // Shells differ in what a backslash means here.
  return text.includes('\\') ? undefined : text + (args[0] === '-n' ? '' : '\n');
};

const printf: Program = ({ args: [format = '', ...values] }) => {
  if (/^-|%(?!s)|\\(?!n)/.test(format)) return undefined;
  const parts = format.replaceAll('\\n', '\n').split('%s');
  if (values.length > parts.length - 1) return undefined;
  return parts.reduce((text, part, index) => text + (values[index - 1] ?? '') + part);
};

const tee: Program = (call) => {
  const options = call.options();
  for (const word of options.operands) {
    if (options.has('-a --append')) append(call, word);
    else if (call.start.input && call.text?.trim() !== '') write(call, word, call.text);
    else replace(call, word);
  }
  return call.text;
};

const mktemp: Program = (call) => {
  const options = call.options({ values: '-p --suffix' });
  const [template] = options.operands;
  const folder = options.last('-p --tmpdir') ?? (template && !options.has('-t --tmpdir') ? '.' : tmpdir());
  const path = call.path(template?.startsWith('/') ? template : join(folder, template ?? 'tmp.XXXXXXXXXX'));
  if (path === undefined) return call.does('create', 'unreadable');
  write(call, path);
  return call.found.unknowns.add({ source: '$(mktemp)', like: path, isNew: true });
};

/** It prints words that hold no slash and no dot. */
const printsName: Program = (call) =>
  call.args.every((word) => /^-?\w+$/.test(word)) && !call.options().has('-f -s')
    ? call.found.unknowns.add({ source: `$(${call.name})`, like: '0' })
    : undefined;

const date: Program = (call) => {
  const [, options] = withFlags(call, { values: '-d -r --date', joined: '-I', reads: '-f --file' });
  const like = options.operands[0]?.slice(1).replace(/%[-_0]?[YmdHMSsFTNyj]/g, '0') ?? '0';
  return /^[\w.:-]+$/.test(like) ? call.found.unknowns.add({ source: '$(date)', like }) : undefined;
};

const ls: Program = (call) => {
  const syntax = { values: '-I -w --ignore --width --sort' };
  lister(syntax, '-R --recursive -T --tree')(call);
  const options = call.options(syntax);
  const among = () => {
    const paths = (options.operands.length > 0 ? options.operands : ['.']).map((word) => call.path(word));
    if (!paths.every((path) => path !== undefined) || call.cwd === undefined) return undefined;
    const names = paths.flatMap((path) => entriesOf(path, call.found.allowance).map(({ name }) => name));
    const shown = names.filter((name) => !name.startsWith('.') || options.has('-a -A'));
    return [...paths.filter((path) => !isFolder(path)), ...shown.map((name) => join(call.cwd as string, name))];
  };
  return options.hasOnly('-1 -t -r -S -a -A')
    ? call.found.unknowns.add({ source: '$(ls)', among, isRough: true })
    : undefined;
};

const ofPath =
  (part: (path: string, suffix: string | undefined, call: Invocation) => string | undefined): Program =>
  (call) => {
    const [path, suffix] = call.args;
    return path && !path.startsWith('-') && call.args.every(isKnown) ? part(path, suffix, call) : undefined;
  };

const test: Program = (call) => {
  for (const [index, word] of call.args.entries())
    if (/^-[defrswx]$/.test(call.args[index - 1] ?? '')) list(call, word);
};

const showsVariables: Program = (call) =>
  call.args.some((word) => /(^|[\s(|[])env\b|\$ENV\b/.test(word)) && printsEnvironment(call);

export const TEXT: Programs = {
  cat,
  echo,
  printf,
  tee,
  mktemp,
  ': true false': () => '',
  pwd: (call) => call.cwd,
  date,
  'seq nproc whoami uname uuidgen id arch': printsName,
  basename: ofPath((path, suffix) => basename(path, suffix)),
  dirname: ofPath((path) => dirname(path)),
  'test [': test,
  'sleep wait yes expr tr cal type which whereis whatis help man tty groups locale getconf clear tput stty': inert,
  'pgrep pidof pstree top uptime free vmstat lscpu lsblk lsof ss netstat jobs fg bg disown ulimit umask times': inert,
  'realpath readlink df sync factor history dirs compgen lsb_release sw_vers nvidia-smi who w': inert,
  'ls dir vdir exa eza lsd': ls,
  tree: lister({ values: '-L -I -P --filelimit', writes: '-o' }, true),
  du: lister({ values: '-d -t -B --max-depth --exclude', reads: '-X --exclude-from --files0-from' }, true),
  stat: lister({ values: '-c --format --printf' }),
  'head tail': reader({ values: '-n -c -s --lines --bytes --pid', filters: true }),
  sort: reader({
    values: '-k -t -S -T --key --field-separator',
    reads: '--files0-from --random-source',
    writes: '-o --output',
    runs: '--compress-program',
    filters: true,
  }),
  uniq: reader({ values: '-f -s -w', later: write, filters: true }),
  shuf: reader({ values: '-n -i', reads: '--random-source', writes: '-o --output' }),
  xxd: reader({ values: '-c -g -l -s -o', later: write }),
  nl: reader({ values: '-b -d -f -h -i -l -n -s -v -w' }),
  cut: reader({ values: '-b -c -d -f --delimiter --fields' }),
  column: reader({ values: '-c -s -o -N' }),
  paste: reader({ values: '-d' }),
  join: reader({ values: '-1 -2 -j' }),
  od: reader({ values: '-A -j -N -t' }),
  'hexdump strings': reader({ values: '-n' }),
  'fold fmt pr': reader({ values: '-w' }),
  'expand unexpand': reader({ values: '-t' }),
  'base64 base32 iconv': reader({ values: '-w -f -t', writes: '-o --output' }),
  'wc file': reader({ reads: '--files0-from --files-from -f' }),
  'tac rev less more bat batcat comm cmp bc zcat bzcat xzcat zless tsort nm objdump readelf size': reader(),
  'md5sum md5 sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cksum sum shasum': reader({ values: '-a' }),
  'diff colordiff': treeReader({
    values: '-U -C -x -I -W -L --exclude --label',
    reads: '-X --exclude-from --from-file --to-file',
  }),
  sdiff: treeReader({ values: '-I -w', writes: '-o --output', runs: '--diff-program' }),
  diff3: treeReader({ values: '-L --label', runs: '--diff-program' }),
  'cloc tokei scc': lister({}, true),
  'jq gojq': both(
    showsVariables,
    reader({
      skip: 1,
      unless: '-f --from-file',
      values: '--indent -L',
      pairs: '--arg --argjson --slurpfile --rawfile',
      reads: '--slurpfile --rawfile',
    }),
  ),
  yq: (call) => {
    const rest = /^(e|eval|ea|eval-all)$/.test(call.args[0] ?? '') ? call.with(call.args.slice(1)) : call;
    const form = { values: '-o -p -I', reads: '--from-file', inPlace: '-i --inplace --in-place' };
    return reader({ ...form, skip: rest.options(form).operands.length > 1 ? 1 : 0 })(rest);
  },
  'split csplit': reader({ values: '-a -b -C -l -n -f', runs: '--filter', later: write }),
  'dos2unix unix2dos sponge': onFiles(write),
};
