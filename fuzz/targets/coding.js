/** What a coding agent asks for, under the starter rules. Each command is only read, and none is ever run. */
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { VERBS } from '../../dist/core/grants/verbs.js';
import { quoteWord } from '../../dist/core/request/command.js';
import { sharedFrom } from '../../dist/deployment/config/config.js';
import { CLIENTS } from '../../dist/gateways/agent/clients/index.js';
import { patched } from '../../dist/gateways/agent/clients/patch.js';
import { ProcuraError } from '../../dist/index.js';
import { objectSource } from '../../dist/util/document.js';
import { edited, edits, grafted, mutated, pick, soup, unlessRefused } from '../inputs.js';
import { callerOf } from '../subjects.js';

const FILES = ['.env', '.husky/pre-commit', 'README.md', 'notes.txt', 'kept.txt', 'src/a.js', 'src/b.js', '../other/a'];
const VERDICTS = ['pass', 'ask', 'deny'];

/** Makes a project, and gives the verdict on a call in it. Arguments that are refused count as denied. */
function projectIn(folder) {
  const root = join(folder, 'app');
  for (const path of FILES.map((name) => join(root, name))) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, 'a\n');
  }
  symlinkSync('../other', join(root, 'elsewhere'));
  const rules = [{ name: 'never', commands: ['git commit --no-verify'], effect: 'deny' }];
  const settings = { coding_agent: true, policy: { default: 'allow', starter: ['agent'], rules } };
  const config = sharedFrom(objectSource(settings, 'configuration'), join(root, 'procura.yaml'));
  const tools = [...config.services.get('agent').tools];
  const calls = new Map(tools.map(([name, tool]) => [name, callerOf(config, tool, { aars_actions: VERBS })]));
  const verdict = (call, isConfined) => {
    const codes = call && calls.get(call.tool)(call.args, isConfined)?.codes.join();
    assert.notEqual(codes, 'POLICY_ERROR');
    return { '': 'pass', APPROVAL_REQUIRED: 'ask' }[codes] ?? 'deny';
  };
  return { root, verdict };
}

const shell = (command) => ({ tool: 'shell', args: { command } });

/** Says whether the rewritten call passes. */
function noLooser(verdict, plain, rewritten, isConfined) {
  const [before, after] = [verdict(plain, isConfined), verdict(rewritten, isConfined)];
  const what = `${JSON.stringify(plain?.args)} is ${before}, and ${JSON.stringify(rewritten?.args)} is ${after}`;
  assert.ok(VERDICTS.indexOf(after) >= VERDICTS.indexOf(before), what);
  return after === 'pass';
}

/** Each of these runs the command that stands for `%`, or the one that is quoted in the place of `@`. */
const WRAPPINGS = [
  ...['  %', '# a\n% # b', '\\\n%', 'true; %', 'true && {\n%\n}', 'false || (\n%\n)', ': | (\n%\n)', '{\n%\n} 2>&1'],
  ...['(\n%\n) &', 'cd . && {\n%\n}', '! {\n%\n}', 'time {\n%\n}', 'if true; then\n%\nfi', 'if\n%\nthen :; fi'],
  ...['for n in 1; do\n%\ndone', 'until\n%\ndo break; done', 'case a in a)\n%\n;; esac', 'w() {\n%\n}; w'],
  ...[': "$(\n%\n)"', 'W=$(\n%\n)', `: \${W:-$(\n%\n)}`, ': <(\n%\n)', '[[ -n $(\n%\n) ]]', ': $(( $(\n%\n) ))'],
  ...['sh -c @', 'bash -lc @', 'bash -e -o pipefail -c -- @', 'bash +x -c @', 'bash <<< @', 'eval @', 'trap @ EXIT'],
  ...['env -- W=1 sh -c @', 'timeout -s9 5 sh -c @', 'nice -5 nohup sh -c @', 'command -p sh -c @', 'exec sh -c @'],
  ...['stdbuf --output L sh -c @', 'flock kept.txt -c @', 'xargs -r sh -c @', 'find README.md -exec sh -c @ \\;'],
];
const SHELL_TOKENS = [
  ...["'", '`', '$(', '${', '$((', ')', '}', '{a,b}', '*', '[', '~', '$A', '<<A\n', '>', '<', '|', '&', ';', '#'],
  ...[' -', ' --', ' -- ', '=', ' .env', ' ..', '/', ':', '@', '%', ' "$A"', ' -C', ' -e', ' -o'],
];

/** The commands whose verdicts the tests know, wrapped and damaged. */
export function commands(folder) {
  const { verdict } = projectIn(folder);
  const tables = new URL('../../test/shell/verdicts/', import.meta.url);
  const lines = readdirSync(tables).flatMap((file) => readFileSync(new URL(file, tables), 'utf8').split('\n'));
  const known = lines.filter((line) => !/^(== |# |$)/.test(line)).map((line) => line.replaceAll('⏎', '\n'));
  const wrapped = (command, form) => form.replace(/[%@]/, (mark) => (mark === '%' ? command : quoteWord(command)));
  return {
    inputs: fc.tuple(pick(...known), fc.array(pick(...WRAPPINGS), { maxLength: 2 }), edits(SHELL_TOKENS), fc.boolean()),
    check([command, forms, list, isConfined]) {
      verdict(shell(edited(command, list)), isConfined);
      return noLooser(verdict, shell(command), shell(forms.reduce(wrapped, command)), isConfined);
    },
  };
}

/** A program, one flag by its short and its long name and perhaps with a value, and the operands that follow. */
const FLAGS = [
  ['sort', '-o --output ../other/a', 'README.md'],
  ['sort', '-o --output kept.txt', 'README.md'],
  ['sed', '-i --in-place', 's/a/b/ .husky/pre-commit'],
  ['sed', '-e --expression w../other/a', 'README.md'],
  ['grep', '-r --recursive', 'a .'],
  ['grep', '-f --file .env', 'README.md'],
  ['cp', '-t --target-directory .husky', 'README.md'],
  ['mv', '-t --target-directory ../other', 'kept.txt'],
  ['ln', '-f --force', '-s README.md notes.txt'],
  ['chmod', '-R --recursive', 'u+w .'],
  ['tar', '-I --use-compress-program ./a', '-tf kept.txt'],
  ['tar', '-x --extract', '-f kept.txt'],
  ['awk', '-f --file a.awk', 'README.md'],
  ['env', '-C --chdir ../other', 'cat a'],
  ['wget', '-O --output-document .env', 'localhost:1'],
  ['curl', '-T --upload-file .env', 'localhost:1'],
  ['git checkout', '-f --force', ''],
  ['git switch', '-C --force-create main', ''],
  ['git restore', '-W --worktree', '--staged .'],
  ['git branch', '-f --force', '--delete old'],
  ['git rebase', '-x --exec ./a', 'main'],
  ['git commit', '-n --no-verify', ''],
  ['git commit', '-F --file .env', ''],
  ['git config', '-e --edit', ''],
];
const QUOTINGS = [
  (word) => word,
  (word) => `'${word}'`,
  (word) => `"${word}"`,
  (word) => `\\${word}`,
  (word) => `${word[0]}''\\\n${word.slice(1)}`,
  (word) => `$'\\x${word.charCodeAt(0).toString(16)}'${word.slice(1)}`,
  (word) => `{${word},}`,
  (word) => `$(printf %s ${word})`,
];

/** A flag in each spelling that getopt takes, with each word quoted in some way. */
export function options(folder) {
  const { verdict } = projectIn(folder);
  const quotings = fc.array(fc.nat(QUOTINGS.length - 1), { minLength: 3, maxLength: 3 });
  return {
    inputs: fc.tuple(pick(...FLAGS), fc.nat(3), fc.nat(2), quotings, fc.boolean()),
    check([[program, flag, operands], form, cut, quoting, isConfined]) {
      const [short, whole, value = ''] = flag.split(' ');
      const long = whole.slice(0, whole.length - cut);
      const spelled = [`${short} ${value}`, short + value, `${long} ${value}`, value ? `${long}=${value}` : long][form];
      const words = `${program} ${spelled} ${operands}`.split(' ').filter(Boolean);
      const rewritten = words.map((word, at) => QUOTINGS[quoting[at % 3]](word)).join(' ');
      return noLooser(verdict, shell(`${program} ${short} ${value} ${operands}`), shell(rewritten), isConfined);
    },
  };
}

const patchOf = (path) => `*** Begin Patch\n*** Update File: ${path}\n@@\n-a\n+b\n*** End Patch`;

/** For a path: what each client's tools are given to read it, and to write it. */
const USES = {
  read: (path) => [
    ['claude', 'Read', { file_path: path }],
    ['claude', 'Grep', { pattern: 'a', path, glob: '*' }],
    ['codex', 'view_image', { path }],
    ['codex', 'exec_command', { cmd: ['cat', path], workdir: '.' }],
    ['gemini', 'read_file', { file_path: path }],
    ['gemini', 'read_many_files', { include: [path] }],
    ['opencode', 'read', { filePath: path }],
    ['opencode', 'grep', { pattern: 'a', path }],
  ],
  edit: (path) => [
    ['claude', 'Write', { file_path: path, content: 'b' }],
    ['claude', 'MultiEdit', { file_path: path, edits: [{ old_string: 'a', new_string: 'b', replace_all: false }] }],
    ['codex', 'apply_patch', { command: patchOf(path) }],
    ['codex', 'Bash', { command: `true; apply_patch <<'A'\n${patchOf(path)}\nA` }],
    ['gemini', 'write_file', { file_path: path, content: 'b' }],
    ['gemini', 'replace', { file_path: path, old_string: 'a', new_string: 'b', expected_replacements: 1 }],
    ['opencode', 'edit', { filePath: path, oldString: 'a', newString: 'b' }],
    ['opencode', 'patch', { patchText: patchOf(path) }],
  ],
};

/** No client's tool and no spelling of a path gets more than the plain call does, and a damaged event is refused. */
export function hooks(folder) {
  const { root, verdict } = projectIn(folder);
  const eventOf = ([client, tool_name, tool_input]) => ({
    client,
    event: { hook_event_name: client === 'gemini' ? 'BeforeTool' : 'PreToolUse', cwd: root, tool_name, tool_input },
  });
  const read = ({ client, event }) =>
    unlessRefused(ProcuraError, () => CLIENTS[client].read(event, { root, home: homedir(), env: {} }))?.call;
  const samples = [...USES.read('src/a.js'), ...USES.edit('src/a.js')].map(eventOf);
  const text = mutated(pick('a', 'src/a.js', '/', '~/a', 'mcp__a__b'), SHELL_TOKENS);
  return {
    inputs: fc.tuple(
      fc.tuple(pick('read', 'edit'), fc.nat(7), pick(...FILES, 'elsewhere/a')),
      fc.tuple(pick('', '$/'), soup(['./', './/', 'src/../', '../app/', 'elsewhere/../app/'], 2)),
      fc.oneof(
        ...samples.flatMap(({ client, event }) =>
          [undefined, text].map((parts) => grafted(event, parts).map((each) => ({ client, event: each }))),
        ),
      ),
    ),
    check([[tool, use, name], [start, detour], odd]) {
      // A tool may search its folder, which must be no other than the project.
      if (odd.event.cwd === root || !odd.event.cwd?.startsWith?.('/')) verdict(read(odd), false);
      const path = join(root, name);
      const plain = { tool, args: tool === 'read' ? { path } : { files: [{ path }] } };
      const given = USES[tool](start.replace('$', root) + detour + name)[use];
      return noLooser(verdict, plain, read(eventOf(given)), false);
    },
  };
}

/** Each file that Codex would find in a patch is judged, by its own tool and in a shell. */
export function patches(folder) {
  const { root, verdict } = projectIn(folder);
  const heading = fc
    .tuple(
      soup([' ', '\t', '\u0085', '\u00a0'], 1),
      pick('Add', 'Update', 'Delete'),
      pick(...FILES),
      pick('', ' ', '\r'),
    )
    .map(([margin, action, name, end]) => `${margin}*** ${action} File: ${name}${end}`);
  const line = fc.oneof(heading, pick('@@', '-a', '+b', ' a', '', '*** End of File', '*** Move to: src/c.js'));
  const patch = fc.array(line, { maxLength: 5 }).map((lines) => `*** Begin Patch\n${lines.join('\n')}\n*** End Patch`);
  return {
    inputs: mutated(patch, ['*** ', ':', '/', ' ']),
    check(text) {
      const call = unlessRefused(ProcuraError, () => patched(text, root));
      if (!call) return false;
      const lines = text.split('\n').map((each) => each.replace(/^\p{White_Space}+|\p{White_Space}+$/gu, ''));
      const judged = call.args.files.map(({ path }) => path);
      const names = lines.flatMap((each) => /^\*\*\* (?:Add|Update|Delete) File: ([\w./-]+)$/.exec(each)?.[1] ?? []);
      for (const name of names) assert.ok(name.startsWith('/') || judged.includes(join(root, name, '.')), name);
      const passes = verdict(shell(`apply_patch ${quoteWord(text)}`)) === 'pass';
      if (passes) assert.equal(verdict(call), 'pass', text);
      return passes;
    },
  };
}
