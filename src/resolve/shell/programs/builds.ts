/** Tools that build, test and lint. One that is not listed is code too: a line here only says what an approval stands for. */
import type { Program, Programs } from '../invocation.ts';
import { code, outside, subcommands } from './forms.ts';

const ALL = Number.POSITIVE_INFINITY;

/** A task runner, some of whose tasks are known to publish. */
const tasks =
  (form: Parameters<typeof code>[0], publishing: RegExp): Program =>
  (call) => {
    code({ ...form, names: ALL })(call);
    if (call.args.some((word) => publishing.test(word))) call.does('publish', 'outside');
  };

const deploys = (others: string): Program => subcommands({ [others]: code(), '*': outside('publish') });

export const BUILDS: Programs = {
  'make gmake ninja just task rake invoke': code({
    names: ALL,
    picks: '-C -f -E --file --directory --eval --justfile',
    joined: '-j',
  }),
  'mvn mvnw': tasks({ picks: '-f -pl -P -s --file', values: '-T', joined: '-D' }, /^(deploy|release:perform)$/),
  'gradle gradlew sbt': tasks(
    { picks: '-p -b -I --init-script', values: '--tests -x', joined: '-D -P' },
    /(^|:)publish(?!\w*Local)/,
  ),
  'pytest py.test nosetests': code({ picks: '-c -p --rootdir' }),
  'tox nox': code({ picks: '-e -s -c -f' }),
  'jest vitest mocha ava karma rspec phpunit pest ctest': code({ picks: '-c -r --config --require' }),
  'tsc mypy pyright pylint flake8 shellcheck sphinx-build javac rustc gcc g++ cc c++ clang clang++ ld': code({
    picks: '-p --project --config -wrapper -fplugin',
  }),
  cmake: code({ picks: '--build --install -P -S -B -E --target' }),
  'eslint stylelint': code({ picks: '-c --config', inPlace: '--fix' }),
  prettier: code({ picks: '--config --plugin', inPlace: '-w --write' }),
  'black isort rustfmt gofmt goimports clang-format': code(),
  'turbo nx lerna bazel': tasks({ picks: '--filter' }, /^publish$/),
  coverage: subcommands({ run: code({ names: 1, picks: '-m', values: '--source --rcfile', stops: true }) }),
  'vercel netlify wrangler firebase fly flyctl heroku railway serverless sls cdk sam pulumi supabase eas': deploys(
    'dev build init help synth types start emulators:start',
  ),
  'semantic-release release-it goreleaser ansible ansible-playbook': outside('publish'),
  // Another agent would act without this one's hooks.
  'claude codex gemini opencode': (call) => (call.args[0] === 'mcp' ? call.does('update', 'runs_later') : call.code()),
};
