/** Puts the gateway before each server of a client's file. Planning starts and writes nothing. */

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Statement } from '../../../core/grants/statement.ts';
import type { Config, Service } from '../../../deployment/config/config.ts';
import { grantSource } from '../../../engine/admin/draft.ts';
import { Grants } from '../../../engine/admin/grants.ts';
import { isFolder, realPath } from '../../../resolve/paths.ts';
import { ProcuraError } from '../../../util/errors.ts';
import { configIn, withTenant } from '../../command.ts';
import { awaitingLogin } from '../accounts.ts';
import { disabledInClaude } from '../coding/dialects.ts';
import { isOff } from '../coding/entries.ts';
import { invalid, shipped } from '../files.ts';
import { put, sourceAt } from '../jsonc.ts';
import { type Launch, servicesFor } from '../launch.ts';
import type { Added, Project } from '../project.ts';
import { draftServer } from '../server.ts';
import { launchOf, obstacleTo, type Slot, unknownAmong } from './client-entry.ts';
import { type Entry, entriesOf, type Gateway, gatewayOf, isGuarded, labelOf, rewrite } from './client-file.ts';
import { blanked, originalsOf, rebuilt, remember, skeletonOf } from './originals.ts';
import { straysOf } from './strays.ts';
import { type Change, masked } from './unwrap.ts';

const CLI = shipped('cli/main.js');

interface Addition extends Change {
  readonly service: string;
  readonly grant: string;
  /** The configuration has this server already. */
  readonly known: Service | undefined;
  readonly launch: Launch;
  readonly slots: Slot[];
}

export interface Wrapped {
  readonly name: string;
  readonly service: string;
  readonly grant: Statement;
  readonly added: Added | undefined;
}

export interface Left {
  readonly name: string;
  readonly why: string;
}

export class Wrapping {
  readonly additions: Addition[] = [];
  /** Wrapped entries whose Node.js, Procura or configuration has moved, or whose grant this store lacks. */
  readonly repairs: (Change & Pick<Addition, 'service' | 'grant'>)[] = [];
  /** Servers that the client can still reach without Procura. */
  readonly unguarded: Left[] = [];
  /** Servers that the client would not start. */
  readonly skipped: Left[] = [];
  /** The services of the entries that were wrapped before. */
  readonly served: string[] = [];
  /** About entries that were wrapped before. */
  readonly warnings: string[] = [];
  readonly #file: string;
  readonly #project: Project;
  readonly #tenant: string | undefined;

  constructor(file: string, project: Project, tenant: string | undefined) {
    this.#file = file;
    this.#project = project;
    this.#tenant = tenant;
  }

  async plan(): Promise<void> {
    const entries = entriesOf(this.#file);
    const { config, file, root } = this.#project;
    // State can outlive its configuration, and a grant's id is never used twice.
    const state = join(root, '.procura');
    const stored = existsSync(config?.state ?? state) || config?.store;
    const grants = stored ? await this.#withGrants(config ? file : { state }, (each) => each.list()) : [];
    const taken = grants.map(({ authority_id }) => authority_id);
    const used = entries.flatMap((entry) => this.#ownGateway(entry, config)?.service ?? []);
    this.served.push(...used);

    for (const entry of entries) {
      const name = labelOf(entry);
      const obstacle = obstacleTo(entry);
      if (isGuarded(entry)) this.#repair(entry, config, taken);
      else if (isOff(entry.value) || this.#isTurnedOff(entry)) this.skipped.push({ name, why: 'it is disabled' });
      else if (entry.workspace && !isFolder(entry.workspace)) this.skipped.push({ name, why: 'its project is gone' });
      else if (obstacle) this.unguarded.push({ name, why: obstacle });
      else {
        try {
          const addition = this.#additionFor(entry, config, used, taken);
          used.push(addition.service);
          this.additions.push(addition);
        } catch (error) {
          if (!(error instanceof ProcuraError)) throw error;
          this.unguarded.push({ name, why: error.message });
        }
      }
    }
  }

  /** Drafts and issues what the additions need, and then changes the file. A server that fails keeps its entry. */
  async apply(): Promise<Wrapped[]> {
    const done = new Map<Addition, Wrapped>();
    for (const addition of this.additions) {
      try {
        done.set(addition, await this.#prepare(addition));
      } catch (error) {
        if (!(error instanceof ProcuraError)) throw error;
        const unknown = unknownAmong(addition.launch).join(' and ');
        const hint = unknown && `\nOnly the client knows ${unknown}. Set that here, and run this again.`;
        this.unguarded.push({ name: labelOf(addition.entry), why: error.message + hint });
      }
    }
    const originals = Array.from(done.keys(), ({ entry, source, service, slots }) => {
      const paths = slots.map(({ path }) => path);
      return {
        service,
        before: blanked(entry.source, paths),
        after: skeletonOf(source, slots),
        slots: slots.map(({ path, variable }) => ({ path, variable })),
      };
    });
    const wrapped = [...done.values()];
    for (const { entry, service, grant } of this.repairs) {
      const config = this.#project.config as Config;
      wrapped.push({ name: labelOf(entry), service, grant: await this.#issued(service, grant), added: undefined });
      if (!originalsOf(config, this.#file)?.some((each) => each.service === service))
        originals.push(rebuilt(entry, config, service));
    }
    if (wrapped.length === 0) return [];
    this.warnings.push(...wrapped.flatMap((each) => this.#lostFolders(each)));
    remember(this.#project.config as Config, this.#file, originals);
    rewrite(this.#file, [...done.keys(), ...this.repairs]);
    return wrapped;
  }

  /** Claude Code keeps the names of a project's disabled servers apart from their entries. */
  #isTurnedOff({ name, path, workspace }: Entry): boolean {
    if (workspace === undefined || (path[0] !== 'projects' && basename(this.#file) !== '.mcp.json')) return false;
    const own = path[0] === 'projects' ? resolve(this.#file) : undefined;
    return disabledInClaude({ root: workspace, home: homedir(), env: process.env }, own).includes(name);
  }

  /** A stored grant names its folders in full, so it does not follow a project that moves. */
  #lostFolders({ service, grant, added }: Wrapped): string[] {
    const folders = grant.resources.flatMap((each) => /^file:\/\/(\/[^*]*)\/\*\*$/.exec(each)?.[1] ?? []);
    const lost = folders.map((each) => fileURLToPath(`file://${each}`)).find((each) => !existsSync(each));
    if (added || lost === undefined) return [];
    const fix = `If it has moved, give ${this.#project.grantFile(service)} a new authority_id, then unwrap and wrap again.`;
    return [`the grant ${grant.authority_id} covers ${lost}, which is gone. ${fix}`];
  }

  /** An entry is this project's if it names this configuration, or one that is gone while this has its service. */
  #ownGateway(entry: Entry, config: Config | undefined): Gateway | undefined {
    const gateway = gatewayOf(entry);
    const isHere = gateway && (gateway.config === this.#project.file || !existsSync(gateway.config));
    return isHere && config?.services.has(gateway.service) ? gateway : undefined;
  }

  #repair(entry: Entry, config: Config | undefined, grantIds: readonly string[]): void {
    const gateway = gatewayOf(entry);
    if (!gateway) return;
    const { cli, service, grant, configAt } = gateway;
    const isOwn = this.#ownGateway(entry, config) !== undefined;
    const { command } = entry.value;
    const gone = [String(command), cli, gateway.config].find((path) => isAbsolute(path) && !existsSync(path));
    if (!isOwn && gone)
      this.skipped.push({ name: labelOf(entry), why: `it is wrapped, but cannot start without ${gone}` });
    else if (isOwn) this.warnings.push(...straysOf(this.#file, entry, service, config as Config, this.#project.file));
    else if (realPath(gateway.config) !== realPath(this.#project.file))
      this.skipped.push({ name: labelOf(entry), why: `it is guarded already, by ${gateway.config}` });
    const lacksGrant = !grantIds.includes(grant) && existsSync(this.#project.grantFile(service));
    if (!isOwn || !(gone || lacksGrant)) return;
    let source = put(entry.source, ['command'], JSON.stringify(process.execPath));
    source = put(put(source, ['args', 0], JSON.stringify(CLI)), ['args', configAt], JSON.stringify(this.#project.file));
    this.repairs.push({ entry, source, shown: [masked(entry.source), masked(source)], service, grant });
  }

  /** Two entries of one file never share a service: the same program may offer each of them other tools. */
  #additionFor(
    entry: Entry,
    config: Config | undefined,
    used: readonly string[],
    grantIds: readonly string[],
  ): Addition {
    const startsAnywhere = entry.workspace === undefined && entry.value.cwd === undefined;
    const matches = [...(config?.services.values() ?? [])].filter(({ name }) => {
      const { launch } = launchOf(entry, name, config?.store);
      return (
        !used.includes(name) && servicesFor(config as Config, launch, startsAnywhere).some((each) => each.name === name)
      );
    });
    const known = matches.find(({ name }) => name === entry.name) ?? matches[0];
    const service = known?.name ?? this.#project.freeName(entry.name, [...used, ...grantIds]);
    const grantFile = this.#project.grantFile(service);
    const drafted = existsSync(grantFile) ? (grantSource(grantFile).value as { authority_id?: unknown } | null) : null;
    if (drafted && typeof drafted.authority_id !== 'string') throw invalid(`${grantFile} has no authority_id`);
    const grant = String(drafted?.authority_id ?? service);

    const { launch, slots } = launchOf(entry, service, config?.store);
    const tenant = this.#tenant === undefined ? [] : ['--tenant', this.#tenant];
    const args = [CLI, 'mcp', service, '--grant', grant, '--config', this.#project.file, ...tenant];
    const source = wrapped(entry, args, slots);
    return {
      entry,
      source,
      shown: [masked(entry.source, slots), masked(source)],
      service,
      grant,
      known,
      launch,
      slots,
    };
  }

  async #prepare({ entry, service, grant, known, launch }: Addition): Promise<Wrapped> {
    const project = this.#project;
    // A stand-in for part of an address would send the entry's headers to another host.
    if (!known && unknownAmong(launch).some((name) => launch.url === `\${${name}}`))
      throw invalid('its address has a part that cannot be filled in here');
    const draft = () => draftServer(service, launch, project).catch((error) => awaitingLogin(service, launch, error));
    const added = known ? undefined : project.add(await draft());
    const statement = await this.#issued(service, grant, async () => known && project.addGrant(await draft(), known));
    return { name: labelOf(entry), service, grant: statement, added };
  }

  /** A grant that was ever issued is used as it stands, so wrapping again undoes no revocation. */
  #issued(service: string, id: string, draftFile?: () => Promise<void>): Promise<Statement> {
    const file = this.#project.grantFile(service);
    return this.#withGrants(this.#project.file, async (grants) => {
      const issued = (await grants.list()).find(({ authority_id }) => authority_id === id);
      if (issued) return issued;
      if (!existsSync(file)) await draftFile?.();
      return grants.issue(file);
    });
  }

  async #withGrants<T>(config: string | object, work: (grants: Grants) => Promise<T>): Promise<T> {
    return withTenant(await configIn(config, this.#tenant), (tenant) => work(new Grants(tenant)));
  }
}

/** The entry with this Node.js and this Procura by their full paths, so that it needs no PATH, folder or download. */
function wrapped({ source, value }: Entry, args: readonly string[], slots: readonly Slot[]): string {
  let text = put(source, ['command'], JSON.stringify(process.execPath));
  text = put(text, ['args'], `[${args.map((each) => JSON.stringify(each)).join(', ')}]`);
  for (const { path, variable, text: part } of slots) {
    text = put(text, ['env', variable], part === undefined ? sourceAt(source, path) : JSON.stringify(part));
    if (path[0] === 'env' && path[1] !== variable) text = put(text, path, undefined);
  }
  if (value.url !== undefined && value.type !== undefined) text = put(text, ['type'], '"stdio"');
  return ['url', 'headers', 'oauth', 'auth'].reduce((rest, key) => put(rest, [key], undefined), text);
}
