import { basename, dirname, join, resolve } from 'node:path';
import type { Declaration } from '../../core/request/declaration.ts';
import { outlineOf } from '../../core/request/route.ts';
import { argumentsRead, asksOwnApi, sourcesOf, type Tool, toolOf, touchesSecret } from '../../core/request/tool.ts';
import { absolutePath } from '../../resolve/paths.ts';
import { conform, objectSource, type Path, type Source, textSource } from '../../util/document.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { readContent } from '../../util/files.ts';
import { LazyMap } from '../../util/lazy-map.ts';
import { foldersUpFrom, mainCheckoutOf, userFolder } from '../../util/project.ts';
import type { Config, Service } from './checked.ts';
import { AGENT_SERVICE, agentService } from './coding-agent.ts';
import { endpointsOf } from './endpoints.ts';
import { NOBODY } from './people.ts';
import { profileNamed, readProfile } from './profiles.ts';
import { configDocument, type ServiceDocument } from './schema.ts';
import { layoutFor, profiledTools, requireProfile } from './service.ts';
import { loadTenant, placesOf } from './tenant.ts';

/** Which tool a request is must never depend on the order of the declarations. */
function refuseUnclearRoutes(service: string, { api, tools }: ServiceDocument, source: Source): void {
  const earlier = new Map<string, string>();
  for (const [tool, { route, secret }] of Object.entries(tools)) {
    if (!route) continue;
    const problem = (what: string) =>
      refusal('CONFIGURATION_INVALID', `${source.locate(['services', service, 'tools', tool, 'route'])}: ${what}`);
    if (api === undefined) throw problem(`a route needs an HTTP API.\nGive the service ${service} an api.`);
    const rival = earlier.get(outlineOf(route));
    if (rival) throw problem(`one request could match both this route and ${rival}`);
    // The path of a request that matches no route is recorded, so a slip in the method would record the secret.
    const exposed = route.variables.find((name) => secret.some(([first]) => first === name));
    if (exposed) throw problem(`route would expose the secret argument "${exposed}"`);
    earlier.set(outlineOf(route), `"${route.text}" of ${service}/${tool}`);
  }
}

export type { Config, Service };

/** Begins a public key that is written out, in place of the path of its file. */
export const PUBLIC_KEY_PREFIX = 'ed25519:';

/** Reads a file or takes an object, for one tenant. Throws CONFIGURATION_INVALID with the place of each problem. */
export const loadConfig = (given: string | object, tenant?: string): Config => loadTenant(loadShared(given), tenant);

/** The configuration before any tenant's file overrides it. */
export function loadShared(given: string | object): Config {
  if (typeof given !== 'string') return sharedFrom(objectSource(given, 'configuration'), undefined);
  const path = resolve(given);
  const text = readContent(path);
  if (typeof text !== 'string') throw refusal('CONFIGURATION_INVALID', text.why);
  return { ...sharedFrom(textSource(text, path, 'CONFIGURATION_INVALID'), path), file: { path, text } };
}

/**
 * An entry that names the main checkout's configuration is also started from its worktrees. There, the servers and the
 * tools' relative paths start in the worktree, so that nothing is written to the wrong checkout.
 */
export function inWorktree(config: Config, start: string): Config {
  const folder = [...foldersUpFrom(start)].find((each) => mainCheckoutOf(each) === config.folder);
  if (!folder || !config.file || config.tenant !== config.ownTenant) return config;
  const { path, text } = config.file;
  const there = sharedFrom(
    textSource(text, path, 'CONFIGURATION_INVALID'),
    join(folder, basename(path)),
    config.profiles,
  );
  return { ...config, folder, services: there.services, ownFiles: [...config.ownFiles, ...there.ownFiles] };
}

export function sharedFrom(source: Source, file: string | undefined, read?: Config['profiles']): Config {
  const document = conform(source, configDocument, 'CONFIGURATION_INVALID');
  const folder = file ? dirname(file) : process.cwd();
  const path = (text: string) => absolutePath(expand(text), folder);

  const tenant = expand(document.tenant);
  const pattern = document.tenants === undefined ? undefined : path(document.tenants);
  const tenants = pattern && {
    before: pattern.slice(0, pattern.lastIndexOf('*')),
    after: pattern.slice(pattern.lastIndexOf('*') + 1),
  };
  const tenantsFolder = tenants && dirname(`${tenants.before}_`);
  const tlsKeys = [document.serve, ...Object.values(document.services)].map(({ tls }) =>
    tls?.key?.includes('${') === false ? path(tls.key) : undefined,
  );
  // The worktrees of one repository share their grant, their approvals and their evidence.
  const state = absolutePath(expand(document.state), (document.coding_agent && mainCheckoutOf(folder)) || folder);
  const keys = document.keys === undefined ? join(state, 'keys') : path(document.keys);
  const policy =
    typeof document.policy === 'string' ? path(document.policy) : (document.policy ?? { default: 'allow' });
  const retention = document.evidence && { forMs: document.evidence.retain, folder: path(document.evidence.archive) };
  const isWrittenOut = (key: string) => key.startsWith(PUBLIC_KEY_PREFIX);
  const bundleKeys = document.bundles?.keys.map((key) => (isWrittenOut(expand(key)) ? expand(key) : path(key)));
  const keyFiles = bundleKeys?.filter((key) => !isWrittenOut(key)) ?? [];
  const { request_bytes, nesting, chain_depth, batch_items, pending_approvals, holds, store_timeout } = document.limits;

  if (document.coding_agent && AGENT_SERVICE in document.services) {
    const place = source.locate(['services', AGENT_SERVICE]);
    throw refusal('CONFIGURATION_INVALID', `${place}: coding_agent declares a service of this name.\nRename this one.`);
  }
  const declared = { ...(document.coding_agent && { [AGENT_SERVICE]: agentService() }), ...document.services };
  const profiles = read ?? document.profiles.map((each) => readProfile(path(each)));
  const services = Object.entries(declared).map(([name, service]): [string, Service] => {
    refuseUnclearRoutes(name, service, source);
    requireProfile(name, service, profiles, source);
    for (const [tool, declared] of Object.entries(service.tools))
      refuseExposedSecrets(declared, source, ['services', name, 'tools', tool]);
    const { profile: named } = service;
    const tools = (): [string, Tool][] => {
      const profile = named === undefined ? undefined : profileNamed(named, profiles);
      const layout = layoutFor(name, service, profile, folder, path);
      const common = profile ? { ...service, exponents: { ...profile.exponents, ...service.exponents } } : service;
      const all = [...profiledTools(name, service, profile, source), ...Object.entries(service.tools)];
      return all.map(([tool, declared]) => {
        const at = ['services', name, Object.hasOwn(service.overrides, tool) ? 'overrides' : 'tools', tool];
        refuseExposedSecrets(declared, source, at);
        if (service.api === undefined) refuseOwnUrls(declared, source, at);
        const resources = declared.resources.map((each) => each.withFolders?.(path, layout) ?? each);
        return [tool, toolOf(name, tool, { ...declared, resources }, common)];
      });
    };
    // A shipped profile has no mistake to report, so the gateway of another service need not read it.
    const isAsShipped = service.api === undefined && Object.keys(service.overrides).length === 0;
    const isShipped = isAsShipped && named !== undefined && !profiles.some(({ profile }) => profile.name === named);
    const isProfiled = (tool: string) => named !== undefined && !Object.hasOwn(service.tools, tool);
    return [
      name,
      { ...service, name, tools: isShipped ? new LazyMap(tools) : new Map(tools()), profiled: { has: isProfiled } },
    ];
  });

  return {
    folder,
    tenant,
    ownTenant: tenant,
    tenants: tenants || undefined,
    platform: document.platform,
    issuers: document.issuers,
    tenantIssuers: [],
    templates: document.templates?.map((template) => ({ ...template, isShared: true })) ?? [],
    clients: document.clients ?? {},
    serve: document.serve,
    console: document.console,
    state,
    store: document.store,
    keys,
    policy,
    bundleKeys,
    explain: document.explain,
    observe: document.observe,
    webhook: document.webhook,
    people: document.people ?? NOBODY,
    slack: document.slack,
    mail: document.mail,
    ...endpointsOf(document),
    retention,
    seenWindowMs: document.seen.window,
    permitted: {
      impersonation: document.aadp.impersonation,
      experimentalPrincipals: document.aadp.experimental_principals,
    },
    limits: {
      requestBytes: request_bytes,
      replyBytes: document.limits.reply_bytes,
      requestValues: document.limits.request_values,
      bytesInFlight: document.limits.bytes_in_flight,
      nesting,
      chainDepth: chain_depth,
      batchItems: batch_items,
      pendingApprovals: pending_approvals,
      holds,
      storeTimeoutMs: store_timeout,
    },
    services: new Map(services),
    profiles,
    ownFiles: [
      file,
      ...document.profiles.map(path),
      state,
      keys,
      retention?.folder,
      policy,
      tenantsFolder,
      ...tlsKeys,
      ...keyFiles,
      document.coding_agent ? userFolder() : undefined,
    ]
      .filter((each) => typeof each === 'string')
      .flatMap(placesOf),
    privateFiles: [state, keys, retention?.folder, ...tlsKeys, document.coding_agent ? userFolder() : undefined]
      .filter((each) => typeof each === 'string')
      .flatMap(placesOf),
    hasCodingAgent: document.coding_agent,
    file: undefined,
    locate: source.locate,
  };
}

/** Resources, money, keys and facts URLs all reach evidence or another service, so no secret may go into one. */
function refuseExposedSecrets(declared: Declaration, source: Source, at: Path): void {
  const exposed = argumentsRead(declared).find(({ field: [key, index], path }) => {
    // The other members of a list's items are not shown.
    const picked = key === 'resources' ? declared.resources[Number(index)] : undefined;
    const shown = picked?.picks && path === picked.reads[0] ? [...path, picked.picks] : path;
    return touchesSecret({ ...declared, each: undefined }, shown);
  });
  if (!exposed) return;
  throw refusal(
    'CONFIGURATION_INVALID',
    `${source.locate([...at, ...exposed.field])}: ${exposed.field[0]} would expose the secret argument "${exposed.path.join('.')}"`,
  );
}

function refuseOwnUrls(declared: Declaration, source: Source, at: Path): void {
  if (sourcesOf(declared).some(asksOwnApi))
    throw refusal(
      'CONFIGURATION_INVALID',
      `${source.locate(at)}: a url that starts with / needs a service with an api`,
    );
}

/** The tool that `service/tool` names, if it is declared. */
export function findTool({ services }: Config, action: string): Tool | undefined {
  const slash = action.indexOf('/');
  return slash < 0 ? undefined : services.get(action.slice(0, slash))?.tools.get(action.slice(slash + 1));
}

/** What is said wherever observe mode is on. */
export const observing = ({ tenant }: Pick<Config, 'tenant'>): string =>
  `OBSERVE MODE is on for ${tenant}: calls that grants, rules, budgets or approvals would stop are recorded, and RUN. Remove "observe" to enforce.`;
