/** Reads from a server's command line where it finds files: a container's mounts, and its own base folder. */
import { homedir } from 'node:os';
import { basename, posix, resolve } from 'node:path';
import type { Layout, Mount } from '../../core/request/resolver.ts';
import { mayBeThisMachine } from '../../resolve/kinds/url.ts';
import { toHost } from '../../resolve/mounts.ts';
import { isFolder } from '../../resolve/paths.ts';
import { programOf, runsHere } from '../../util/launchers.ts';
import type { ServerSpec } from '../variables.ts';

/** Stands in a profile's `base` for the server's first argument that is a folder. */
export const OPERAND = 'FOLDER';

const ENGINE = /^(docker|podman|nerdctl)(\.exe)?$/;
/** The flags of `run` that take no value. Any other does. */
const SWITCH =
  /^(-[ditPq]+|--(rm|init|interactive|tty|detach|privileged|read-only|publish-all|quiet|no-healthcheck|oom-kill-disable|sig-proxy|use-api-socket|replace|rmi|env-host|no-hosts|http-proxy))$/;

const isSet = (word: string): boolean => !word.includes('${');

function mountOf(flag: string, value: string, cwd: string): Mount[] {
  const fields = new Map(value.split(',').map((field) => field.split(/=(.*)/s) as [string, string]));
  const field = (...names: string[]) => names.map((name) => fields.get(name)).find(Boolean);
  const parts = value.split(/:(?![^{]*\})/);
  const [source, inside] =
    flag === '--mount'
      ? [field('type') === 'bind' ? field('source', 'src') : undefined, field('target', 'destination', 'dst', 'dest')]
      : flag === '--tmpfs' || parts.length === 1
        ? [undefined, parts[0]]
        : // A source that is no path names a volume.
          [/^[./]/.test(parts[0] ?? '') ? parts[0] : undefined, parts[1]];
  if (!inside?.startsWith('/')) return [];
  return [{ inside: posix.resolve(inside), host: source && isSet(source) ? resolve(cwd, source) : undefined }];
}

/** Undefined unless the words start a container. */
function containerOf(words: readonly string[], cwd: string) {
  const engine = words.findIndex((word) => ENGINE.test(basename(word)));
  let at = engine + (words[engine + 1] === 'container' ? 2 : 1);
  // A flag before `run` may name another machine's engine.
  if (engine < 0 || words[at] !== 'run') return undefined;
  const mounts: Mount[] = [];
  let workdir: string | undefined;
  for (at++; words[at]?.startsWith('-'); at++) {
    const word = words[at] as string;
    if (SWITCH.test(word)) continue;
    const [, long, short, joined] = /^(?:(--[^=]+)|-[ditPq]*(.))=?(.+)?$/s.exec(word) ?? [];
    const [flag, value] = [long ?? `-${short}`, joined ?? words[++at] ?? ''];
    if (/^(-v|--volume|--mount|--tmpfs)$/.test(flag)) mounts.push(...mountOf(flag, value, cwd));
    if (/^(-w|--workdir)$/.test(flag)) workdir = value;
  }
  return { mounts, workdir, args: words.slice(at + 1) };
}

/** The values that a command line gives for these flags, or for `OPERAND`. */
const valuesOf = (args: readonly string[], flags: readonly string[]): string[] =>
  flags.flatMap((flag) =>
    args.flatMap((word, index) => {
      if (flag === OPERAND) return word.startsWith('-') ? [] : word;
      return word.startsWith(`${flag}=`) ? word.slice(flag.length + 1) : args[index - 1] === flag ? word : [];
    }),
  );

/** `way` has its variables filled in, as far as they are known. `cwd` is absolute. `flags` name the base folder. */
export function layoutOf(way: ServerSpec, cwd: string, flags: readonly string[] = []): Omit<Layout, 'service'> {
  const { command, args = [], url } = way;
  if (url !== undefined) return URL.canParse(url) && mayBeThisMachine(new URL(url)) ? { base: cwd } : { mounts: [] };
  const words = command === undefined ? [] : [command, ...args];
  const container = containerOf(words, cwd);
  if (container) {
    const { mounts, workdir } = container;
    const stated = valuesOf(container.args, flags).map((word) => (workdir ? posix.resolve(workdir, word) : word));
    const isMounted = (path: string) =>
      toHost(mounts, path) !== undefined || mounts.some(({ inside }) => inside.startsWith(posix.join(path, '/')));
    const given = stated.find((word) => word.startsWith('/') && (!flags.includes(OPERAND) || isMounted(word)));
    return { mounts, base: given ?? workdir ?? mounts.find(({ host }) => host)?.inside };
  }
  if (command !== undefined && !runsHere(words)) return { mounts: [] };
  const stated = valuesOf(programOf(words).slice(1), flags);
  const folders = stated.map((word) => resolve(cwd, word.replace(/^~(?=\/|$)/, homedir())));
  return { base: folders.find(isFolder) ?? cwd };
}
