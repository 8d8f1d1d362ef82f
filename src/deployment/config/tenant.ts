/** The configuration as one tenant has it. */

import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import * as z from 'zod';
import type { Segments } from '../../core/grants/resource.ts';
import { absolutePath, fileSegments, isFolder, realPath } from '../../resolve/paths.ts';
import { boundedCache, getOrInsert } from '../../util/cache.ts';
import { conform, objectSource, type Source, textSource } from '../../util/document.ts';
import { expand } from '../../util/env.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { strict } from '../../util/fields.ts';
import { type Content, readContent } from '../../util/files.ts';
import { fold, suggest } from '../../util/text.ts';
import type { Config } from './checked.ts';
import { clients } from './clients.ts';
import { tenantLogin } from './console.ts';
import { endpoints, endpointsOf } from './endpoints.ts';
import { mail, slack } from './notices.ts';
import { leadsElsewhere, mayBeSecret, overridden, override } from './override.ts';
import { NOBODY, type People, people } from './people.ts';
import { tenantName } from './schema.ts';
import { checkIssuer, type Issuer, issuer, NEEDS_JWKS } from './serve.ts';
import { templates } from './templates.ts';
import { webhook } from './webhook.ts';

const INVALID = 'CONFIGURATION_INVALID';

/** It speaks for one tenant, and no stranger is told of it. */
const tenantIssuer = strict(issuer.shape)
  .omit({ tenants: true, advertise: true })
  .refine(...NEEDS_JWKS);

/** The issuers of a tenant's settings. */
export const ownIssuers = (source: Source, tenant: string): Issuer[] =>
  conform(source, z.object({ issuers: z.array(tenantIssuer).default([]) }), INVALID).issuers.map((each) => ({
    ...each,
    tenants: [tenant],
  }));

const tenantDocument = strict({
  version: z.literal(1, 'must be 1').optional(),
  policy: z.string().min(1).optional(),
  observe: z.boolean().optional(),
  issuers: z.array(tenantIssuer).optional(),
  webhook: webhook.optional(),
  people: people.optional(),
  templates: templates.optional(),
  clients: clients.optional(),
  login: tenantLogin.optional(),
  slack: slack.optional(),
  mail: mail.optional(),
  ...endpoints,
  services: z.record(z.string(), override).nullish(),
}).nullable();

/** The file of a tenant, where the configuration has `tenants`. Throws for a name that is not a tenant's. */
export function tenantFile({ tenants }: Config, tenant: string): string | undefined {
  conform(objectSource(tenant, `the tenant "${tenant.slice(0, 80)}"`), tenantName, INVALID);
  return tenants && tenants.before + tenant + tenants.after;
}

/**
 * The configuration as one tenant has it. With `tenants`, a tenant without a file does not exist:
 * falling back on the shared policy and credentials would turn a lost file into an allow.
 */
export function forTenant(shared: Config, tenant: string, content: Content | undefined): Config {
  const file = tenantFile(shared, tenant);
  if (file === undefined || content === undefined) return { ...shared, tenant, people: sharedPeople(shared, tenant) };
  if (typeof content !== 'string') {
    if (content.isMissing && tenant === shared.tenant) return shared;
    throw refusal(
      INVALID,
      content.isMissing ? `there is no tenant ${tenant}.\nCreate ${file}; it may be empty.` : content.why,
    );
  }
  const source = textSource(content, file, INVALID);
  const document = conform(source, tenantDocument, INVALID) ?? {};
  const services = new Map(shared.services);
  const ownFiles = [...shared.ownFiles];
  for (const [name, given] of Object.entries(document.services ?? {})) {
    const { url, api = url, tls } = given;
    const service = services.get(name);
    const problem = (what: string) => refusal(INVALID, `${source.locate(['services', name])}: ${what}`);
    if (!service) throw problem(`there is no service "${name}". ${suggest(name, [...services.keys()])}`);
    if (api !== undefined && service.url === undefined && service.api === undefined)
      throw problem(`${name} has no URL to override`);
    // Passing over it would send the tenant's calls, and its headers, to the shared server.
    if (service.url !== undefined && api !== url) throw problem(`${name} is an MCP server, so write url and not api`);
    if (!given.args && leadsElsewhere(service, given) && service.args.some(mayBeSecret))
      throw problem(`${name} leads elsewhere, and its shared args may hold a secret.\nGive it args of its own here.`);
    services.set(name, overridden(service, given, dirname(file)));
    if (tls?.key?.includes('${') === false) ownFiles.push(...placesOf(absolutePath(tls.key, dirname(file))));
  }
  const own = {
    ...shared,
    tenant,
    services,
    ownFiles,
    tenantIssuers: document.issuers ? ownIssuers(source, tenant) : [],
    observe: document.observe ?? shared.observe,
    webhook: document.webhook ?? shared.webhook,
    people: document.people ?? sharedPeople(shared, tenant),
    templates: document.templates ?? shared.templates,
    clients: document.clients ?? shared.clients,
    login: document.login,
    // Each is replaced whole, so that no shared secret goes to a tenant's own server.
    slack: document.slack ?? shared.slack,
    mail: document.mail ?? shared.mail,
    ...endpointsOf(document, shared),
  };
  for (const each of own.tenantIssuers) checkIssuer(each, own);
  if (document.policy === undefined) return own;
  const policy = absolutePath(expand(document.policy), dirname(file));
  return { ...own, policy, ownFiles: [...ownFiles, ...placesOf(policy)] };
}

/** An id may mean someone else in another tenant, so no tenant inherits people. */
const sharedPeople = ({ people, ownTenant }: Config, tenant: string): People =>
  tenant === ownTenant ? people : NOBODY;

const issuersByText = boundedCache<string[]>(10_000);

/** The names of the tenants that bring each issuer, in their files or in the store. */
export function claimedIssuers(config: Config, stored: Iterable<{ name: string; issuers: readonly string[] }>) {
  const inFile = (name: string): string[] => {
    const content = readContent(tenantFile(config, name) as string);
    if (typeof content !== 'string' || !content.includes('issuers')) return [];
    try {
      const read = () => ownIssuers(textSource(content, name, INVALID), name).map(({ url }) => expand(url));
      return getOrInsert(issuersByText, content, read);
    } catch (error) {
      if (error instanceof ProcuraError) return [];
      throw error;
    }
  };
  const files = config.tenants ? allTenants(config).map((name) => ({ name, issuers: inFile(name) })) : [];
  const byUrl = new Map<string, string[]>();
  for (const { name, issuers } of [...files, ...stored])
    for (const url of issuers) byUrl.set(url, [...new Set(byUrl.get(url)).add(name)]);
  return byUrl;
}

/** For books under which no call runs: the platform's own, and those that a removed tenant has left. */
export const withoutServices = (shared: Config, id: string): Config => ({
  ...shared,
  tenant: id,
  services: new Map(),
  templates: [],
  people: NOBODY,
  observe: false,
  webhook: undefined,
  bundleKeys: undefined,
  policy: { default: 'deny' },
});

export function loadTenant(shared: Config, tenant = shared.tenant): Config {
  const file = tenantFile(shared, tenant);
  return forTenant(shared, tenant, file === undefined ? undefined : readContent(file));
}

/** The tenants whose own files turn observe mode on, and where. A file that cannot be used lets no call run. */
export function observers(config: Config): { tenant: string; place: string }[] {
  if (!config.tenants) return [];
  return allTenants(config).flatMap((tenant) => {
    const file = tenantFile(config, tenant) as string;
    const content = readContent(file);
    // There may be thousands, and parsing is what takes the time.
    if (typeof content !== 'string' || !content.includes('observe')) return [];
    try {
      const source = textSource(content, file, INVALID);
      return conform(source, tenantDocument, INVALID)?.observe ? [{ tenant, place: source.locate(['observe']) }] : [];
    } catch (error) {
      if (error instanceof ProcuraError) return [];
      throw error;
    }
  });
}

/** The configuration's own tenant, and each that has a file. */
export function allTenants({ tenants, ownTenant }: Config): string[] {
  if (!tenants) return [ownTenant];
  const { before, after } = tenants;
  const folder = dirname(`${before}_`);
  const [start, end = ''] = [basename(`${before}_`).slice(0, -1), after.split(sep)[0]];
  const named = (isFolder(folder) ? readdirSync(folder) : [])
    .filter((entry) => entry.startsWith(start) && entry.endsWith(end))
    .map((entry) => entry.slice(start.length, entry.length - end.length))
    .filter((name) => tenantName.safeParse(name).success && existsSync(before + name + after));
  return [...new Set([ownTenant, ...named])].sort();
}

/** Where one of Procura's own files is. A file that is a link is in two places, and changing either changes it. */
export function placesOf(path: string): Segments[] {
  try {
    return [realPath(path), join(realPath(dirname(path)), basename(path))].map((each) => fileSegments(each).map(fold));
  } catch {
    return [fileSegments(path).map(fold)];
  }
}
