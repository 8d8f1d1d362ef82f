/** What a sandbox can read and write. It comes from the grant and the policy. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Chain } from '../../../core/grants/chain.ts';
import { ANY, matches, overlaps, type Resource, resourceAt } from '../../../core/grants/resource.ts';
import type { Verb } from '../../../core/grants/verbs.ts';
import type { Policy } from '../../../core/policy/compile.ts';
import { actorsOf, rulesOn } from '../../../core/policy/select.ts';
import { SETTINGS } from '../../../core/policy/starter.ts';
import type { Tool } from '../../../core/request/tool.ts';
import { addDependencies, codeOf } from '../../../deployment/code.ts';
import { AGENT_SERVICE } from '../../../deployment/config/coding-agent.ts';
import { type Config, findTool } from '../../../deployment/config/config.ts';
import { aliasesByContent } from '../../../resolve/file.ts';
import { fileSegments, isFolder, isWithin, pathOfSegments, realPath } from '../../../resolve/paths.ts';
import { installationOf, type Places } from '../../../resolve/workspace/places.ts';
import { Search } from '../../../resolve/workspace/search.ts';
import { DIST } from '../../../util/package.ts';
import { CONFIG_FILE, userFolder } from '../../../util/project.ts';
import type { Repository } from './repository.ts';
import { unavailable } from './requirements.ts';

/** Paths with their links followed. The rest of the machine can be read, and not written. */
export interface Mounts {
  readonly hidden: readonly string[];
  /** Read-only, within a hidden folder. */
  readonly shown: readonly string[];
  readonly writable: readonly string[];
  /** Read-only, within a writable folder. */
  readonly fixed: readonly string[];
}

const SYSTEM_SECRETS = [
  '/etc/shadow',
  '/etc/shadow-',
  '/etc/gshadow',
  '/etc/gshadow-',
  '/etc/ssl/private',
  '/run/secrets',
  '/run/credentials',
  '/run/user',
];
const SETTINGS_NAMES: readonly string[] = [...SETTINGS.files, ...SETTINGS.folders];

/** The length of the nearest of some folders that holds a path. The nearest mount is the one that counts. */
const depthIn = (folders: readonly string[], path: string): number =>
  folders.reduce((depth, folder) => (isWithin(folder, path) ? Math.max(depth, folder.length) : depth), 0);

export const isHidden = ({ hidden, shown, writable }: Mounts, path: string): boolean =>
  depthIn(hidden, path) > depthIn([...shown, ...writable], path);

export const isWritable = (mounts: Mounts, path: string): boolean =>
  depthIn(mounts.writable, path) > depthIn([...mounts.hidden, ...mounts.shown], path) &&
  depthIn(mounts.fixed, path) === 0;

export const existing = (paths: readonly (string | undefined)[]): string[] => [
  ...new Set(paths.flatMap((path) => (path !== undefined && existsSync(path) ? realPath(path) : []))),
];

/** The same with more to read. The library would mount a shown folder over a writable one in it, so those are shown in parts. */
export function showing(mounts: Mounts, paths: readonly string[]): Mounts {
  const parts = (path: string): string[] => {
    if (mounts.hidden.includes(path) || mounts.writable.includes(path)) return [];
    const isAround = [...mounts.writable, ...mounts.hidden].some((inner) => isWithin(path, inner));
    return isAround ? entriesOf(path).flatMap(parts) : [path];
  };
  const shown = [...mounts.shown, ...paths.filter((path) => isHidden(mounts, path)).flatMap(parts)];
  return { ...mounts, shown: [...new Set(shown)] };
}

const entriesOf = (folder: string): string[] =>
  isFolder(folder)
    ? readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
        entry.isSymbolicLink() ? [] : join(folder, entry.name),
      )
    : [];

export interface Profile {
  readonly mounts: Mounts;
  /** The project's files that are hidden. */
  readonly secrets: readonly string[];
  /** Settings that a mount cannot hold, as they do not exist or are links. */
  readonly unmounted: readonly string[];
}

export interface Terms {
  readonly config: Config;
  readonly policy: Policy;
  readonly chain: Chain;
  readonly places: Places;
  readonly repository: Repository | undefined;
  /** The program that is to run. */
  readonly program: string;
}

export function profileOf(terms: Terms): Profile {
  const { config, places, repository, program } = terms;
  const { root, home, temporary } = places;
  const { secrets, guarded } = survey(terms, repository?.top ?? root);
  const privateFiles = existing([config.state, config.keys, userFolder()]);
  const granted = grantedFolders(terms.chain, root);
  const writable = [
    ...granted,
    ...temporary,
    ...(granted.includes(root) && repository && !isWithin(root, repository.common) ? [repository.common] : []),
  ];
  const occupied = places.occupied.filter((folder) => folder !== root);
  const hidden = [...existing([home, ...occupied, ...SYSTEM_SECRETS]), ...privateFiles, ...secrets];

  const procura = new Set([DIST, join(dirname(DIST), 'package.json')]);
  addDependencies(procura, dirname(DIST));
  const programs = existing([
    ...places.toolchains,
    ...procura,
    ...[program, realPath(program)].map((file) => installationOf(dirname(file), home)),
  ]);
  const tools = programs.filter(
    (path) =>
      !isWithin(path, home) &&
      !isWithin(path, root) &&
      !temporary.includes(path) &&
      !(isWithin(root, path) && !procura.has(path)),
  );
  const settings = [
    ...SETTINGS_NAMES.map((name) => join(root, name)),
    ...guarded,
    ...(repository?.settings ?? []),
    config.file?.path,
    typeof config.policy === 'string' ? config.policy : undefined,
  ];
  const code = [...config.services.values()].flatMap((service) => codeOf(config, service));

  const open = showing({ hidden, shown: [], writable, fixed: [] }, [
    ...tools,
    realPath(program),
    repository?.top ?? root,
    ...occupied.filter((folder) => folder !== home).flatMap(entriesOf),
  ]);
  const fixed = existing([...settings, ...code, ...tools]).filter((path) => isWritable(open, path));
  const unplain = [...writable, ...fixed].find((path) => /[*?[\]]/.test(path));
  if (unplain) throw unavailable(`${unplain} has * ? [ or ] in its path, which the sandbox cannot name`, 'Rename it.');
  const unmounted = [...settings, ...code].filter(
    (path): path is string => path !== undefined && !fixed.includes(path) && isWritable({ ...open, fixed }, path),
  );
  return { mounts: { ...open, fixed }, secrets, unmounted: unmounted.filter((path) => basename(path) !== '.idea') };
}

/** The project, or the parts of it in which the grant lets the agent change files. */
function grantedFolders({ leaf }: Chain, root: string): string[] {
  if (!leaf.statement.aars_actions.some((verb) => verb === 'update' || verb === 'create')) return [];
  return existing(
    leaf.patterns.flatMap(({ parts, deep }) => {
      if (deep && matches({ parts, deep }, fileSegments(root))) return root;
      const path = parts[0] === 'file:' && !parts.includes(ANY) ? pathOfSegments(parts as string[]) : undefined;
      return path && isWithin(root, path) && (deep || !isFolder(path)) ? path : [];
    }),
  );
}

/** Of the secret files, only `.npmrc` often has none. */
export const holdsCredential = (path: string): boolean =>
  basename(path) !== '.npmrc' || /_auth|_password|:\/\/[^/\s]*@/.test(readFileSync(path, 'latin1'));

/** The files below a folder that the agent may not read unasked, and those that it may not change unasked. */
function survey({ config, policy, chain }: Terms, top: string): { secrets: string[]; guarded: string[] } {
  const actors = actorsOf(chain);
  const isStopped = (tool: string, verb: Verb, file: Resource) =>
    rulesOn(policy, findTool(config, `${AGENT_SERVICE}/${tool}`) as Tool, actors, verb, file).some(
      // What the shipped rules only ask about, such as a workflow, a checkout must still be able to change.
      ({ stated, isShipped }) =>
        stated.resources && (stated.effect === 'deny' || (stated.effect === 'approval_required' && !isShipped)),
    );
  const guarded: string[] = [];
  const secrets = new Search((path, isDirectory) => {
    const segments = fileSegments(path);
    if (basename(path) === '.git') return false;
    if (SETTINGS_NAMES.includes(basename(path)) || basename(path) === CONFIG_FILE) guarded.push(path);
    if (!chain.leaf.patterns.some((pattern) => overlaps(pattern, { parts: segments, deep: isDirectory }))) return true;
    if (isDirectory) return false;
    const file = { ...resourceAt(segments), aliases: aliasesByContent(path) };
    if (isStopped('shell', 'read', file) || isStopped('read', 'read', file)) {
      if (holdsCredential(path)) return true;
      // Installs need its settings, and it holds no credential.
      guarded.push(path);
    } else if (isStopped('edit', 'update', file)) guarded.push(path);
    return false;
  }).below(top);
  if (!secrets)
    throw unavailable(`${top} has too many folders to search for secrets`, "Run it in a project's own folder.");
  return { secrets: secrets.filter((path) => !isWithin(realPath(config.state), path)), guarded };
}
