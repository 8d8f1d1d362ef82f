/** What a person can give an app: one offer for each template of theirs that is of use at the service. */

import { type Authentication, unmetAssurance } from '../../core/grants/assurance.ts';
import { chainOf, unstoredLink } from '../../core/grants/chain.ts';
import { couldCover } from '../../core/grants/covers.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Config } from '../../deployment/config/config.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import type { Template } from '../../deployment/config/templates.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { isAgent } from '../../engine/admin/credentials.ts';
import { accountOf, templatesFor, widestGrant } from '../../engine/admin/templates.ts';
import { usage } from '../../ledger/accounts.ts';
import { byId } from '../../ledger/books.ts';
import { blocksOn, forceReads } from '../../ledger/force.ts';
import type { Session } from '../../ledger/rows/identity.ts';
import { digest } from '../../util/json.ts';
import { tenantAt } from '../identity/entrance.ts';
import { mayConsentIn, tenantsOf } from '../identity/people.ts';
import { allowancesOf } from '../identity/scopes.ts';
import { stepUpClasses } from '../identity/step-up.ts';
import type { Site } from '../site.ts';
import type { Authorization } from './request.ts';

const MAX_OFFERS = 20;
const PROFILE = 'human_interactive';

export type Offer = Awaited<ReturnType<typeof describe>>;

/** In the tenant that the URL names, or else in those that the login reaches. */
export async function offersFor(site: Site, session: Session, asked: Authorization): Promise<Offer[]> {
  const offers: Offer[] = [];
  for (const name of asked.entrance ? [tenantAt(asked.entrance)] : await tenantsOf(site.tenants, session.person)) {
    if (offers.length >= MAX_OFFERS) break;
    const config = await site.tenants.configOf(name);
    const tenant =
      config && givable(config, session, asked).length > 0 && (await site.tenants.engineOf(config.tenant))?.tenant;
    if (!tenant) continue;
    for (const template of await templatesIn(tenant, session, asked))
      offers.push(await describe(tenant, template, session, asked));
  }
  return offers.filter(({ verbs }) => verbs.length > 0);
}

const takesPeople = ({ grant }: Template): boolean =>
  ['public', PROFILE].includes(grant.assurance?.authentication_profile ?? 'public');

const givable = (
  config: Config,
  { person, startedAtMs }: Session,
  { app, service, entrance }: Authorization,
): Template[] =>
  (entrance === undefined || tenantAt(entrance) === nameOf(config.tenant)) && mayConsentIn(config, person, startedAtMs)
    ? templatesFor(config, person, app.actor, [service]).filter(takesPeople)
    : [];

/** None for a person or an app that is blocked, and none for an agent that has an account at the provider. */
export async function templatesIn(tenant: Tenant, session: Session, asked: Authorization): Promise<Template[]> {
  const { person } = session;
  const parties = { principal: person.id, actors: [asked.app.actor], chain: [] };
  const isBlocked = blocksOn(await tenant.snapshot(forceReads(parties)), parties).length > 0;
  if (isBlocked || (await isAgent(tenant, person.id, ...(person.aliases ?? [])))) return [];
  return givable(tenant.config, session, asked);
}

/** What the app's calls will say of the person's login, for as long as the grant lasts. */
export function authenticationOf(config: Config, { person, startedAtMs = 0 }: Session, asked: Authorization) {
  const { claims, issuer } = 'issuer' in person ? person : { claims: undefined, issuer: undefined };
  const classes = issuer === undefined ? [] : stepUpClasses(config, issuer);
  const authentication: Authentication = {
    profiles: [PROFILE],
    // A provider that does not say when may have let an old session of its own pass.
    atMs: issuer === undefined ? startedAtMs : Number(claims?.auth_time ?? 0) * 1000,
    isSteppedUp: [claims?.acr, claims?.acrs].flat().some((acr) => classes.includes(acr as string)),
    isPersonal: true,
    scope: allowancesOf(asked.scope?.split(' ') ?? [], {}, config),
    claims,
  };
  return authentication;
}

/** The template's verbs, without those that the app's scopes leave out. */
export const verbsOn = ({ grant }: Template, { scope }: Authentication, service: string): Verb[] =>
  grant.aars_actions.filter(
    (verb) =>
      scope?.some((each) => (each.service ?? service) === service && (each.verbs?.includes(verb) ?? true)) ?? true,
  );

async function describe(tenant: Tenant, template: Template, session: Session, asked: Authorization) {
  const { config } = tenant;
  const [principal, nowMs] = [session.person.id, tenant.store.nowMs()];
  const statement = widestGrant(config, template, principal, asked.app.actor, nowMs);
  const link = unstoredLink(statement, [''], nowMs);
  const chain = chainOf([link]);
  const tools = [...(config.services.get(asked.service)?.tools.values() ?? [])].filter((tool) =>
    couldCover(chain, tool),
  );
  const authentication = authenticationOf(config, session, asked);
  const verbs = verbsOn(template, authentication, asked.service);
  const id = accountOf(template, principal);
  const account = (await tenant.snapshot([byId('accounts', id)])).get('accounts', id);
  const { calls, budgets, quotas = [] } = usage(link, account ?? { id, calls: 0, meters: {}, windowsMs: [] }, nowMs);
  return {
    tenant: config.tenant,
    template: template.name,
    /** It must come back with the yes, so that nobody agrees to terms that they did not see. */
    terms: digest(template),
    description: template.description,
    verbs: verbs.map((verb) => ({
      verb,
      tools: tools.filter((tool) => tool.verbs.includes(verb)).map(({ name }) => name),
    })),
    resources: statement.resources,
    forMs: template.for,
    budgets,
    quotas,
    calls,
    spendsFreely: statement.limits?.budgets === undefined && tools.some(({ spends }) => spends),
    mayDelegate: statement.delegation.redelegation,
    needsStrongerLogin: unmetAssurance(chain, authentication, nowMs, verbs).length > 0,
  };
}
