/** The secrets that must not reach an agent in a reply: the values of the project's secret files, and its services' credentials. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { resourceAt } from '../core/grants/resource.ts';
import type { Loaded, Policy } from '../core/policy/compile.ts';
import { isException, rulesOn } from '../core/policy/select.ts';
import type { Tool } from '../core/request/tool.ts';
import { aliasesByContent } from '../resolve/file.ts';
import { absolutePath, fileSegments, isFolder, isWithin, realPath, statsAt } from '../resolve/paths.ts';
import { Search } from '../resolve/workspace/search.ts';
import { getOrInsert } from '../util/cache.ts';
import { objectSource } from '../util/document.ts';
import { ENV_REFERENCE, variable } from '../util/env.ts';
import { readUntrusted } from '../util/files.ts';
import { Masker } from '../util/masker.ts';
import { ofKind, type Secret, secretsInFile, secretsOf, secretsOfEnvironment } from '../util/secret-values.ts';
import type { Config, Service } from './config/checked.ts';
import { loadPolicy } from './policy.ts';
import { supplied } from './variables.ts';

const MAX_FOLDERS = 10_000;
const MAX_FILE_BYTES = 1024 * 1024;
const MAX_SECRETS = 5000;
/** The files are looked at again before a reply, as long as that takes no more than this share of the time. */
const SHARE_OF_TIME = 1 / 50;
const LOOK_AT_LEAST_EVERY_MS = 5000;

const NOBODY = { exact: [], loose: [] };

/** A variable that is not set has no value to hide. */
const filled = (text: string): string => text.replace(ENV_REFERENCE, (_, name: string) => variable(name) ?? '');

function credentialsOf({ env = {}, headers = {}, args, url = '' }: Service): Secret[] {
  const ofArgs = args.map(
    (arg, index) =>
      /^--?([\w-]+)[=:] ?(.*)/s.exec(arg)?.slice(1) ??
      /^([\w-]+)(?:=|: ?(?!\/))(.*)/s.exec(arg)?.slice(1) ?? [args[index - 1]?.match(/^--?([\w-]+)$/)?.[1] ?? '', arg],
  );
  const named = [...Object.entries(env), ...Object.entries(headers), ...ofArgs, ['', url]];
  return named.flatMap(([name = '', value = '']) => secretsOf(name, filled(value)));
}

/** For one service, or for a coding agent's own tools. */
export class Masks {
  readonly #config: Config;
  /** The tool whose rules say which files are denied. */
  readonly #reader: Pick<Tool, 'action' | 'verbs'>;
  readonly #fixed: readonly Secret[];
  readonly #folders: Set<string>;
  readonly #wellKnown: Policy;
  #policy: Policy | undefined;
  #search: Search;
  #stamp: string | undefined;
  #masker = new Masker([]);
  #nextLookAtMs = 0;

  constructor(config: Config, service: Service) {
    this.#config = config;
    const readers = [...service.tools.values()].filter(
      ({ verbs, resources }) => verbs.includes('read') && resources.some(({ kind }) => kind === 'path'),
    );
    this.#reader = readers[0] ?? { action: `${service.name}/*`, verbs: ['read'] };
    const started = service.command === undefined && service.url === undefined ? service : supplied(service, config);
    this.#fixed = [
      ...ofKind({ kind: 'credential' }, credentialsOf(started)),
      ...ofKind({ kind: 'variable' }, config.hasCodingAgent ? secretsOfEnvironment() : []),
    ];
    const given = started.args.flatMap((arg) => /^(?:--[\w-]+=)?([~./][^:\0]{0,1024})/.exec(filled(arg))?.[1] ?? []);
    const cwd = absolutePath(filled(started.cwd ?? '') || '.', config.folder);
    this.#folders = new Set(
      [config.folder, cwd, ...given.map((path) => absolutePath(path, cwd))]
        .filter(isFolder)
        .map((path) => realPath(path)),
    );
    this.#wellKnown = loadPolicy(objectSource({ default: 'allow', starter: [service.name] }, 'policy'), config.folder);
    this.#search = this.#newSearch();
  }

  /** A grant may open a folder that the service's own settings do not name. */
  include(folders: readonly string[]): void {
    if (folders.some((folder) => !this.#folders.has(folder))) this.#nextLookAtMs = 0;
    for (const folder of folders) this.#folders.add(folder);
  }

  /** The masker for the files as they are. `policy` says which are secret besides the well-known ones. */
  current(policy?: Loaded): Masker {
    if (policy && 'rulesFor' in policy && policy !== this.#policy)
      [this.#policy, this.#search, this.#nextLookAtMs] = [policy, this.#newSearch(), 0];
    const startMs = performance.now();
    if (startMs < this.#nextLookAtMs) return this.#masker;
    const files = this.#files();
    const stamp = files.map((file) => `${file} ${statsAt(file)?.ctimeMs} ${statsAt(file)?.size}`).join('\n');
    const isFirst = this.#stamp === undefined;
    this.#nextLookAtMs =
      startMs + (isFirst ? 0 : Math.min(LOOK_AT_LEAST_EVERY_MS, (performance.now() - startMs) / SHARE_OF_TIME));
    if (stamp === this.#stamp) return this.#masker;
    const found = files.map((file) =>
      ofKind({ kind: 'file', file }, secretsInFile(file, readUntrusted(file, MAX_FILE_BYTES) ?? '')),
    );
    // One large file must not use up the room for all the others.
    const secrets = found.sort((a, b) => a.length - b.length).flat();
    [this.#stamp, this.#masker] = [stamp, new Masker([...this.#fixed, ...secrets].slice(0, MAX_SECRETS))];
    return this.#masker;
  }

  #files(): string[] {
    const { keys, state } = this.#config;
    const own = [keys, join(state, 'secrets')]
      .filter(isFolder)
      .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
    const folders = [...this.#folders];
    const outermost = folders.filter(
      (folder) =>
        !folders.some((other) => other !== folder && other !== '/' && isWithin(other, folder)) && folder !== '/',
    );
    return [...own, ...outermost.flatMap((folder) => this.#search.nearest(folder, MAX_FOLDERS).found)];
  }

  #newSearch(): Search {
    return new Search((path, isDirectory) => !isDirectory && this.#isSecret(path));
  }

  /** A rule denies reading it, or it is well known and no exception names it. */
  #isSecret(path: string): boolean {
    const file = { ...resourceAt(fileSegments(path)), aliases: aliasesByContent(path) };
    const rulesOf = (policy: Policy) => rulesOn(policy, this.#reader, NOBODY, 'read', file);
    const denies = (policy: Policy) =>
      rulesOf(policy).some(({ stated }) => stated.effect === 'deny' && stated.resources);
    const own = this.#policy;
    if (own && denies(own)) return true;
    return (
      denies(this.#wellKnown) &&
      !(
        own &&
        rulesOf(own).some(
          (rule) => isException(rule, own) && rule.stated.resources?.every((each) => !each.includes('**')),
        )
      )
    );
  }
}

const known = new WeakMap<Config, Map<string, Masks>>();

/** A server starts before the engine, so its standard error and its replies find their masks here. */
export function masksOf(config: Config, service: Service): Masks {
  return getOrInsert(
    getOrInsert(known, config, () => new Map<string, Masks>()),
    service.name,
    () => new Masks(config, service),
  );
}
