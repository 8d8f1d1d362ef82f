/** The mounts of an agent's sandbox, from its grant and the policy. */

import { basename, dirname, join } from 'node:path';
import type { Chain } from '../../../core/grants/chain.ts';
import { ANY, matches, overlaps, type Resource, resourceAt } from '../../../core/grants/resource.ts';
import type { Verb } from '../../../core/grants/verbs.ts';
import type { Policy } from '../../../core/policy/compile.ts';
import { actorIdsOf, rulesOn } from '../../../core/policy/select.ts';
import { SETTINGS } from '../../../core/policy/starter.ts';
import type { Tool } from '../../../core/request/tool.ts';
import { addDependencies, codeOf } from '../../../deployment/code.ts';
import { AGENT_SERVICE } from '../../../deployment/config/coding-agent.ts';
import { type Config, findTool } from '../../../deployment/config/config.ts';
import { aliasesByContent } from '../../../resolve/file.ts';
import { fileSegments, isFolder, isWithin, pathOfSegments, realPath } from '../../../resolve/paths.ts';
import { installationOf, type Places } from '../../../resolve/workspace/places.ts';
import { Search } from '../../../resolve/workspace/search.ts';
import { readUntrusted } from '../../../util/files.ts';
import { DIST } from '../../../util/package.ts';
import { CONFIG_FILE, userFolder } from '../../../util/project.ts';
import { credentialsOutside } from './credentials.ts';
import { entriesOf, existing, isWritable, type Mounts, showing } from './mounts.ts';
import type { Repository } from './repository.ts';
import { unavailable } from './requirements.ts';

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
const PATTERN = /[*?[\]]/;
const SETTINGS_NAMES: readonly string[] = [...SETTINGS.files, ...SETTINGS.folders];

export interface Profile {
  readonly mounts: Mounts;
  /** The project's files that are hidden. */
  readonly secrets: readonly string[];
  /** Settings that a mount cannot hold, as they do not exist, are links, or have a name that reads as a pattern. */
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

export const configFilesOf = ({ file, policy, profiles }: Config): string[] =>
  [file?.path, policy, ...profiles.map(({ path }) => path)].filter((path) => typeof path === 'string');

export function profileOf(terms: Terms): Profile {
  const { config, places, repository } = terms;
  const { root, home, temporary } = places;
  const top = repository?.top ?? root;
  const { secrets, guarded } = survey(terms, top);

  const granted = grantedFolders(terms.chain, root);
  const ofGit = repository && granted.includes(root) && !isWithin(root, repository.common) ? [repository.common] : [];
  const writable = [...granted, ...ofGit, ...temporary];

  const occupied = places.occupied.filter((folder) => folder !== root && folder !== home);
  const ofProcura = [config.state, config.keys, userFolder()];
  const hidden = [
    ...existing([home, ...occupied, ...SYSTEM_SECRETS, ...credentialsOutside(home), ...ofProcura]),
    ...secrets,
  ];

  const { runOutside, runInside } = programsOf(terms);
  const open = showing({ hidden, shown: [], writable, fixed: [] }, [
    ...runOutside,
    ...runInside,
    top,
    ...occupied.flatMap(entriesOf),
  ]);

  const settings = [
    ...SETTINGS_NAMES.map((name) => join(root, name)),
    ...(repository?.settings ?? SETTINGS.ofGit.flatMap((name) => (name === 'config' ? [] : join(root, '.git', name)))),
    ...configFilesOf(config),
    ...[...config.services.values()].flatMap((service) => codeOf(config, service)),
    ...guarded,
  ];
  const fixed = existing([...settings, ...runOutside]).filter((path) => isWritable(open, path));
  const unnamable = writable.find((path) => PATTERN.test(path));
  if (unnamable)
    throw unavailable(`${unnamable} has * ? [ or ] in its path, which the sandbox cannot name`, 'Rename it.');
  const mounts = { ...open, fixed: fixed.filter((path) => !PATTERN.test(path)) };
  // An editor that is opened during the run makes `.idea` by itself.
  const unmounted = [...new Set(settings)].filter((path) => isWritable(mounts, path) && basename(path) !== '.idea');
  return { mounts, secrets, unmounted };
}

/** The installed programs that must be readable inside. Those that also run outside must not be writable. */
function programsOf({ places: { root, home, temporary, toolchains }, program }: Terms) {
  const procura = new Set([DIST, join(dirname(DIST), 'package.json')]);
  addDependencies(procura, dirname(DIST));
  const isPart = (path: string) => !isWithin(path, home) && !isWithin(path, root) && !temporary.includes(path);
  const installations = [program, realPath(program)].map((file) => installationOf(dirname(file), home));
  return {
    runOutside: existing([...toolchains, ...procura]).filter(isPart),
    runInside: existing([program, ...installations]).filter(isPart),
  };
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
  basename(path) !== '.npmrc' || /_auth|_password|:\/\/[^/\s]*@/.test(readUntrusted(path) ?? '_auth');

/** The files below a folder that the agent may not read unasked, and those that it may not change unasked. */
function survey({ config, policy, chain }: Terms, top: string): { secrets: string[]; guarded: string[] } {
  const actors = actorIdsOf(chain);
  const isStopped = (tool: string, verb: Verb, file: Resource) =>
    rulesOn(policy, findTool(config, `${AGENT_SERVICE}/${tool}`) as Tool, actors, verb, file).some(
      // What the shipped rules only ask about, such as a workflow, a checkout must still be able to change.
      ({ stated, isShipped }) =>
        stated.resources && (stated.effect === 'deny' || (stated.effect === 'approval_required' && !isShipped)),
    );
  const guarded: string[] = [];
  const secrets = new Search((path, isDirectory) => {
    const segments = fileSegments(path);
    if (basename(path) === '.git') {
      if (dirname(path) !== top)
        guarded.push(...(isDirectory ? SETTINGS.ofGit.map((name) => join(path, name)) : [path]));
      return false;
    }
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
