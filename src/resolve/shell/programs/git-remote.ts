/** The commands of git that reach another repository. */
import { basename } from 'node:path';
import type { Verb } from '../../../core/grants/verbs.ts';
import { touch, write } from '../files.ts';
import { reach, sshAddress } from '../hosts.ts';
import type { Invocation, Program } from '../invocation.ts';
import type { Options } from '../options.ts';
import { isKnown } from '../unknown.ts';

const FLAGS_THAT_RUN =
  '--exec --receive-pack --upload-pack --template --config --recurse-submodules --recursive --signed --gpg-sign --bundle-uri';

/** Git takes any unambiguous start of a flag's name. */
const runsCode = (flag: string): boolean =>
  flag.length > 2 && FLAGS_THAT_RUN.split(' ').some((name) => name.startsWith(flag));

const VALUES =
  '-o -j -s -X --push-option --repo --depth --deepen --jobs --filter --strategy --upload-pack --receive-pack --exec';

const lines = (text: string | undefined): string[] => text?.split('\n').filter(Boolean) ?? [];
const setting = (call: Invocation, key: string): string | undefined => lines(call.git('config', '--get', key))[0];

function defaultRemote(call: Invocation, pushes: boolean): string {
  const [branch] = lines(call.git('symbolic-ref', '--short', '-q', 'HEAD'));
  const pushed = pushes
    ? (setting(call, `branch.${branch}.pushRemote`) ?? setting(call, 'remote.pushDefault'))
    : undefined;
  return pushed ?? setting(call, `branch.${branch}.remote`) ?? 'origin';
}

/** Where a remote's name or address leads, by the repository's settings. */
export function urlsOf(call: Invocation, remote: string, pushes = false): string[] {
  const named = lines(call.git('remote', 'get-url', ...(pushes ? ['--push', '--all'] : []), '--', remote));
  if (named.length > 0) return named;
  const rewrites = pushes ? lines(call.git('config', '--get-regexp', String.raw`^url\..*\.pushinsteadof$`)) : [];
  const [longest] = rewrites
    .map((line) => /^url\.(.*)\.pushinsteadof (.*)$/.exec(line)?.slice(1) ?? [])
    .filter(([, start]) => start !== undefined && remote.startsWith(start))
    .sort(([, a = ''], [, b = '']) => b.length - a.length);
  if (longest) return [longest[0] + remote.slice(longest[1]?.length)];
  return [lines(call.git('ls-remote', '--get-url', '--', remote))[0] ?? remote];
}

function contact(
  call: Invocation,
  options: Options,
  remotes: readonly string[],
  verbs: readonly [Verb, ...Verb[]],
): void {
  const pushes = verbs[0] !== 'read';
  if (options.flags.some(([flag]) => runsCode(flag))) call.code();
  const hosts: string[] = [];
  const kinds = new Set<'git' | 'ssh' | undefined>();
  for (const url of remotes.flatMap((remote) => urlsOf(call, remote, pushes))) {
    const address = /^[a-z+]+:\/\//i.test(url) ? url.replace(/^(git\+ssh|ssh\+git)/, 'ssh') : sshAddress(url);
    const isUnnamed = !address && !/[/.]/.test(url);
    for (const verb of verbs) {
      if (!isKnown(url) || /^[\w+.-]+::/.test(url)) call.does(verb, 'outside', 'unreadable');
      else if (isUnnamed) call.does(verb, 'outside');
      else if (address && !address.startsWith('file:')) hosts.push(...reach(call, address, verb));
      else touch(call, url.replace(/^file:\/\//, ''), verb);
    }
    kinds.add(address?.startsWith('ssh:') ? 'ssh' : /^https?:/.test(address ?? '') ? 'git' : undefined);
  }
  const [kind] = kinds;
  // Settings given before the subcommand could send the credential elsewhere.
  const isPlain = !call.start.words.some((word) => /^(-c|--config-env|--git-dir|--work-tree|--namespace)/.test(word));
  if (isPlain) call.step(verbs[0], hosts, kinds.size === 1 ? kind : undefined);
}

export const push: Program = (call) => {
  const options = call.options({ values: VALUES });
  const [remote = options.last('--repo') ?? defaultRemote(call, true), ...refs] = options.operands;
  const destroys =
    options.flags.some(([flag]) => /^(-f|-d|--(force|de|mi|pru).*)$/.test(flag)) ||
    refs.some((ref) => /^[+:]/.test(ref));
  contact(call, options, [remote], destroys ? ['publish', 'delete'] : ['publish']);
};

export const fetch: Program = (call) => {
  const options = call.options({ values: VALUES });
  const named = options.has('--multiple') ? options.operands : options.operands.slice(0, 1);
  const remotes = options.has('--all')
    ? lines(call.git('remote'))
    : named.length > 0
      ? named
      : [defaultRemote(call, false)];
  contact(call, options, remotes, ['read']);
};

export const clone: Program = (call) => {
  const options = call.options({ values: `${VALUES} -b -c -u --branch --origin --config --template --reference` });
  const [url = '', folder = basename(url).replace(/^.*:|\.git$/g, '')] = options.operands;
  if (options.has('-c -u')) call.code();
  write(call, folder);
  contact(call, options, [/[/:]/.test(url) ? url : `./${url}`], ['read']);
};
