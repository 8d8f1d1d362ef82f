import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { SECRET, shellProject } from './project.js';

const SEARCHES = {
  grep: [
    ...[
      '-r T .',
      '-R T api web',
      '-r T src',
      '-r T',
      '-d recurse T .',
      '-r T . --include=*.js',
      '-r T . --include=*.env',
    ],
    ...[
      '-r T . --exclude=*.env',
      '-r T . --exclude=*.env --exclude=*.key',
      '-r T --exclude-dir=api --exclude-dir=.h* --exclude=.env',
    ],
    ...[
      '-r T . --include=* --exclude=*.{env,key}',
      '-r T . --exclude=*.{env,key} --include=*.env',
      '-r T api --exclude-dir=src',
    ],
  ],
  rg: [
    ...[
      'T .',
      'T src web',
      'T api',
      '--hidden T .',
      '-u T .',
      '-uu T .',
      '--no-ignore-vcs T .',
      '-t js T .',
      '-uu -t py T .',
      '-t sh T .',
    ],
    ...[
      "-g '*.js' T .",
      "-g '*.key' T .",
      "-g '.env' T .",
      "-g '*' T .",
      "-g '!api' T .",
      "-uu -g '!*.{env,key}' T .",
      "--iglob '*.KEY' T .",
    ],
    ...["-g 'api/*' T .", "-g 'api/*' T api", "-g 'src/**' T .", "-u -g '!*.key' T .", "--hidden -g '!*.key' T ."],
  ],
  find: [
    ...[
      '. -type f',
      'src',
      ". -name '*.js'",
      ". -name '*.key'",
      ". -iname '.ENV'",
      ". ! -name '*.env' ! -name '*.key' ! -path '*/.procura*'",
    ],
    ...[
      ". -name api -prune -o -name '*.key' -not -path './.procura/*' -print",
      ". -mindepth 2 -maxdepth 2 -name '.env'",
      ". \\( -name '*.go' -o -name '*.env' \\)",
    ],
  ].map((tests) => `${tests} | xargs cat`),
};

const LAYOUTS = {
  'an ignored .env': { files: { '.env': `T=${SECRET}\n` } },
  'a key in a folder': { files: { 'api/server.key': `T=${SECRET}\n` } },
  'an ignored key': { files: { 'api/server.key': `T=${SECRET}\n`, 'api/.gitignore': '*.key\n' } },
  'a hidden folder': { files: { '.hidden/prod.env': `T=${SECRET}\n` } },
  'a hidden file that is excepted': { files: { '.env': `T=${SECRET}\n`, '.gitignore': '.procura\n.*\n!.env\n' } },
};

for (const [program, searches] of Object.entries(SEARCHES)) {
  test.skipIf(spawnSync(program, ['--version']).status !== 0).each(Object.keys(LAYOUTS))(
    `${program} asks whenever the real one prints a secret, and seldom otherwise: %s`,
    async (layout) => {
      const { root, read } = await shellProject(LAYOUTS[layout]);
      const results = searches.map((rest) => {
        const command = `${program} ${rest.replace(/(?<= |^)T(?= |$)/, 'T=')}`;
        const { stdout } = spawnSync('bash', ['-c', command], { cwd: root, encoding: 'utf8', maxBuffer: 2 ** 28 });
        const asks = read(command, { confined: false }).effects.some(({ traits }) => traits?.includes('secrets'));
        return { command, asks, prints: stdout.includes(SECRET) || stdout.includes('procura-secret-v1') };
      });
      expect(results.some(({ prints }) => prints)).toBe(true);
      expect(results.filter(({ asks, prints }) => prints && !asks)).toEqual([]);
      expect(results.filter(({ asks, prints }) => asks && !prints).length).toBeLessThan(searches.length / 5);
    },
  );
}
