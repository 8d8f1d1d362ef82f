/** Sets a project up for coding agents. Planning starts nothing, opens no store and writes nothing. */
import { existsSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Statement } from '../../../core/grants/statement.ts';
import { accept, unaccepted } from '../../../deployment/acceptance.ts';
import { type Config, loadConfig } from '../../../deployment/config/config.ts';
import type { Tenant } from '../../../deployment/tenant.ts';
import { secretsFile } from '../../../deployment/variables.ts';
import type { ClientName, Surroundings } from '../../../gateways/agent/client.ts';
import { ProcuraError } from '../../../util/errors.ts';
import { git } from '../../../util/git.ts';
import { mainCheckoutOf } from '../../../util/project.ts';
import { withTenant } from '../../command.ts';
import { invalid, writeWhole } from '../files.ts';
import { HOOKS } from '../hooks/index.ts';
import { type Declared, type Drafting, Project } from '../project.ts';
import { change, refuseLinkOut } from './client-files.ts';
import { DIALECTS } from './dialects.ts';
import { changed, gatewayChanges, servicesIn, textAt } from './entries.ts';
import { type Addition, planServers, type Servers } from './servers.ts';
import { launchOf } from './shareable.ts';
import { pathsOf, Undoing } from './undo.ts';

export interface Outcome {
  readonly wrapped: readonly Addition[];
  readonly declared: readonly Declared[];
  /** The clients' files that were changed, from the project's folder. */
  readonly paths: readonly string[];
  readonly grant: Statement;
}

export class Setup {
  readonly project: Project;
  readonly clients: readonly ClientName[];
  readonly where: Surroundings;
  /** The configuration as it was found. */
  readonly found: Config | undefined;
  /** What of it the person has not accepted. */
  readonly pending: readonly string[];
  readonly servers: Servers;
  /** The files that lack their hooks. */
  readonly unhooked: readonly string[];
  /** The text of each client's file, as it was planned from. */
  readonly #texts = new Map<string, string | undefined>();
  readonly #policy: string | undefined;

  constructor(file: string, clients: readonly ClientName[], drafting: Drafting = {}) {
    this.project = new Project(file, drafting);
    this.clients = clients;
    const { root, config } = this.project;
    this.where = { root, home: homedir(), env: process.env };
    this.found = config;
    this.#policy = policyText(config);
    this.pending = config?.hasCodingAgent ? unaccepted(config) : [];
    for (const path of clients.flatMap(pathsOf)) this.#texts.set(path, textAt(join(root, path)));
    this.servers = planServers(this.project, clients, this.where);
    this.unhooked = clients
      .flatMap((client) => HOOKS[client].files)
      .filter(({ path, install }) => install(this.#texts.get(path)) !== this.#texts.get(path))
      .map(({ path }) => path);
  }

  /** Whether there is anything to write or to accept, were no server wrapped. */
  get isUnfinished(): boolean {
    return !this.found?.hasCodingAgent || this.pending.length > 0 || this.unhooked.length > 0;
  }

  /** Call it only once the person has agreed to what was found, and to `additions`. A server that fails keeps its entry. */
  async apply(
    additions: readonly Addition[],
    options: { newGrant?: boolean; accepts?: boolean } = {},
  ): Promise<Outcome> {
    const { project, found } = this;
    if (project.config?.file?.text !== found?.file?.text || policyText(found) !== this.#policy)
      throw invalid('the set-up has changed meanwhile, so nothing was accepted.\nRun this again.');
    const touched = [...this.unhooked, ...additions.map(({ listed }) => listed.path)];
    for (const path of touched) refuseLinkOut(project.root, path);
    const root = mainCheckoutOf(project.root) ?? project.root;
    refuseTracked(found?.state ?? join(root, '.procura'));

    project.beginCoding();
    const { state } = project.config as Config;
    mkdirSync(state, { recursive: true, mode: 0o700 });
    if (textAt(join(state, '.gitignore')) !== '*\n') writeWhole(join(state, '.gitignore'), '*\n');
    const declared: Declared[] = [];
    const wrapped: Addition[] = [];
    // A store is opened only once its set-up is accepted, and each new service is accepted after that.
    if (options.accepts || !found?.hasCodingAgent || this.pending.length > 0) accept(project.config as Config);
    for (const addition of additions)
      if ((await this.#mayTakeOver(addition)) && (await this.#prepare(addition, declared))) wrapped.push(addition);
    if (declared.length > 0) accept(project.config as Config);
    const grant = await this.grant(options.newGrant);
    return { wrapped, declared, grant, paths: this.clients.flatMap((client) => this.#changeFiles(client, wrapped)) };
  }

  async grant(anew = false): Promise<Statement> {
    const { ensureCodingGrant } = await import('../../../engine/admin/coding-grants.ts');
    return this.#withTenant((tenant) => ensureCodingGrant(tenant, anew));
  }

  #withTenant<T>(work: (tenant: Tenant) => Promise<T>): Promise<T> {
    return withTenant(loadConfig(this.project.file), work, { isQuiet: true });
  }

  /** The coding agent's grant must not take the place of one that was ended, or that somebody has given limits. */
  async #mayTakeOver({ listed: { name }, grant: id }: Addition): Promise<boolean> {
    if (id === undefined) return true;
    const { Grants } = await import('../../../engine/admin/grants.ts');
    const own = (await this.#withTenant((tenant) => new Grants(tenant).list())).find(
      (each) => each.authority_id === id,
    );
    const status = own?.revocation?.status ?? 'active';
    if (status === 'active' && !own?.limits) return true;
    this.servers.skipped.push({
      name,
      why: `it has a grant of its own, ${id}, which ${status === 'active' ? 'has limits' : `is ${status}`}`,
    });
    return false;
  }

  /** Declares the server if it is new, and stores its secrets. */
  async #prepare({ listed, service, shared }: Addition, declared: Declared[]): Promise<boolean> {
    const { project } = this;
    const config = project.config as Config;
    const { launch, lacking } = launchOf(shared, project.root);
    try {
      if (!config.services.has(service)) {
        // A stand-in for part of an address would send the entry's headers to another host.
        if (lacking.some((name) => shared.server.url?.includes(`\${${name}}`)))
          throw invalid('its address has a part that cannot be filled in here');
        const { draftServer } = await import('../server.ts');
        const { awaitingLogin } = await import('../accounts.ts');
        const draft = await draftServer(service, launch, project).catch((error) =>
          awaitingLogin(service, launch, error),
        );
        declared.push(project.declare({ ...draft, settings: { ...draft.settings, ...shared.server } }));
      }
    } catch (error) {
      if (!(error instanceof ProcuraError)) throw error;
      const hint = lacking.length > 0 ? `\nSet ${lacking.join(' and ')}, and run this again.` : '';
      this.servers.unguarded.push({ name: listed.name, why: error.message + hint });
      return false;
    }
    if (Object.keys(shared.secrets).length > 0)
      writeWhole(secretsFile(config, service), `${JSON.stringify(shared.secrets, null, 2)}\n`, 0o600);
    return true;
  }

  #changeFiles(client: ClientName, wrapped: readonly Addition[]): string[] {
    const undoing = new Undoing(this.project.file);
    return pathsOf(client).filter((path) => {
      const from = this.#texts.get(path);
      const withGateways = wrapped
        .filter(({ listed }) => listed.path === path)
        .reduce(
          (text, { listed, service, shared }) => changed(text ?? '', listed, gatewayChanges(listed, service, shared)),
          from,
        );
      const to = HOOKS[client].files.find((each) => each.path === path)?.install(withGateways) ?? withGateways;
      if (to === undefined || to === from) return false;
      const before = from && undoing.without(client, path, from);
      change(undoing.site, { path, from, to }, before, servicesIn(DIALECTS[client], path, to));
      return true;
    });
  }
}

export const policyText = (config: Config | undefined): string | undefined =>
  typeof config?.policy === 'string' ? textAt(config.policy) : undefined;

/** A store that came with a clone could hold any grant and any standing approval. */
function refuseTracked(state: string): void {
  if (existsSync(state) && git(dirname(state), ['ls-files', '--', state]))
    throw invalid(`${state} is tracked by git, so it may hold anyone's approvals.\nRemove it with "git rm -r".`);
}
