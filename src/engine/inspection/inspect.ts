/** Answers a verifier's demand to see into an agent, up to the ceiling of its grant. */
import { randomUUID } from 'node:crypto';
import { ceilingOf, type Level, offeredBy } from '../../core/grants/ceiling.ts';
import type { Chain } from '../../core/grants/chain.ts';
import { couldCover } from '../../core/grants/covers.ts';
import { overlaps } from '../../core/grants/resource.ts';
import { LEVELS } from '../../core/grants/statement.ts';
import { abridge, BRIEF_BYTES } from '../../core/records/abridge.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Demand, type Look, preview, settleDemand } from '../../ledger/inspect.ts';
import type { Operator } from '../../ledger/rows/identity.ts';
import { StoreError } from '../../store/store.ts';
import { codesOf, ProcuraError, type Reason, type ReasonCode, refusal, statusOf } from '../../util/errors.ts';
import { parseExact, stringify } from '../../util/json.ts';
import { isName, suggest } from '../../util/text.ts';
import { formatInstant, parseDuration } from '../../util/time.ts';
import { type Content, DISCLOSURE_TYPE, type Disclosure } from './disclosure.ts';
import { historyOf } from './history.ts';
import { sign } from './sign.ts';
import { gatherState, type Providers, providersOf } from './state.ts';

export interface InspectOptions {
  /** The verifier. It learns only about itself. */
  service: string;
  /** Exactly this level is disclosed, or nothing. */
  level: Level;
  /** For I4 and above. The default is the grant's own. */
  context?: string | undefined;
  purpose?: string | undefined;
  /** Who asks, for the evidence. */
  by?: string | undefined;
}

export type Inspection =
  | { status: 'disclosed'; disclosure: Disclosure }
  | {
      status: 'denied' | 'unavailable';
      reasonCodes: ReasonCode[];
      message: string;
      /** Above the ceiling: how far the verifier may ask, and the assurance on offer in its place. */
      ceiling?: Level;
      alternatives?: string[];
    };

interface Setting {
  /** Those of the library's host, which by giving none says that it holds no state. */
  providers?: Providers | undefined;
  /** The verifier named the context, and not the host. */
  isContextClaimed?: boolean;
}

/** Either answer is evidence before it is given. Throws for bad input and in a store outage. */
export async function inspect(
  tenant: Tenant,
  grant: string,
  options: InspectOptions,
  { providers, isContextClaimed = false }: Setting = {},
): Promise<Inspection> {
  const { config } = tenant;
  const { service: name, level, context, purpose, by } = options;
  const service = config.services.get(name);
  if (!service)
    throw refusal(
      'ARGUMENTS_INVALID',
      `there is no service "${name}". ${suggest(String(name), [...config.services.keys()])}`,
    );
  if (!LEVELS.includes(level)) throw refusal('ARGUMENTS_INVALID', 'the level must be one of I0 to I7');
  if (![grant, context ?? '-', purpose ?? '-', by ?? '-'].every(isName)) {
    throw refusal('ARGUMENTS_INVALID', 'the grant, context, purpose and asker must be text of 1 to 256 characters');
  }

  // A verifier cannot tell a grant that is none of its business from one that does not exist.
  const unknown: Reason = { code: 'GRANT_NOT_FOUND', detail: `no grant ${grant} reaches ${name}` };
  const asked = { service: name, level, form: 'disclosure', by, context, purpose };
  const chain = (await tenant.row('grants', grant)) && (await tenant.authority(grant)).chain;
  if (!chain) {
    await tenant.record({ type: 'inspection.refused', grant, ...asked, reasonCodes: [unknown.code] });
    return refused([unknown]);
  }
  const demand: Demand = { chain, ...asked };
  const capabilities = capabilitiesAt(chain, service);
  if (!capabilities) {
    await tenant.commit(settleDemand(demand, [unknown]));
    return refused([unknown]);
  }

  const look = await tenant.commit(preview(demand, config.seenWindowMs));
  let disclosure: Disclosure | undefined;
  let { reasons } = look;
  // A verifier that could name any context would have I6 by asking for I4, and could probe for other principals' names.
  if (isContextClaimed && (await isUnknownContext(tenant, demand, look))) reasons = [unknown];
  try {
    if (reasons.length === 0)
      disclosure = await disclose(tenant, demand, await contentOf(tenant, demand, look, capabilities, providers));
  } catch (error) {
    if (!(error instanceof ProcuraError) || error instanceof StoreError) throw error;
    ({ reasons } = error);
  }
  // Gathering takes time, so the demand is settled on the grant as it stands now.
  reasons = await tenant.commit(settleDemand(demand, reasons, disclosure?.disclosureId));
  if (disclosure && reasons.length === 0) return { status: 'disclosed', disclosure };
  const isAbove = reasons.some(({ code }) => code === 'INSPECTION_CEILING_EXCEEDED');
  return { ...refused(reasons), ...(isAbove && { ceiling: ceilingOf(chain), alternatives: offeredBy(chain) }) };
}

/** The same for a verifier on the network, whose credential names its service. Undefined, and recorded, for any other. */
export async function inspectFor(
  tenant: Tenant,
  { id: by, service: own }: Pick<Operator, 'id' | 'service'>,
  grant: string,
  { service = own, ...asked }: Omit<InspectOptions, 'service' | 'by'> & { service?: string | undefined },
): Promise<Inspection | undefined> {
  if (service !== undefined && service === own && tenant.config.services.has(service))
    return inspect(tenant, grant, { ...asked, service, by }, { isContextClaimed: true });
  const demand = { grant, ...asked, service: own, about: abridge(service, BRIEF_BYTES), form: 'disclosure', by };
  await tenant.record({ type: 'inspection.refused', ...demand, reasonCodes: ['RESOURCE_NOT_ALLOWED'] });
  return undefined;
}

/** What the grant can do at one service, and nothing of what it can do elsewhere. Undefined if it has no business there. */
function capabilitiesAt(chain: Chain, { name, tools }: Service): Content['capabilities'] {
  const { patterns, statement } = chain.leaf;
  const usable = [...tools.values()].filter((tool) => couldCover(chain, tool));
  const resources = patterns.flatMap((pattern, index) => {
    const text = statement.resources[index] as string;
    if (usable.some(({ reachable }) => reachable.some((reaches) => reaches(pattern)))) return [text];
    return overlaps(pattern, { parts: ['mcp:', name], deep: true }) ? [text] : [];
  });
  if (usable.length === 0 && resources.length === 0) return undefined;
  return {
    verbs: statement.aars_actions.filter((verb) => usable.some(({ verbs }) => verbs.includes(verb))),
    tools: usable.map(({ action }) => action),
    resources,
  };
}

/** Whether a demand names a context that is not the grant's own, and from which the grant never called the service. */
async function isUnknownContext(
  tenant: Tenant,
  { chain, service, level, context }: Demand,
  look: Look,
): Promise<boolean> {
  if (level < 'I4' || level > ceilingOf(chain)) return false;
  if (context === undefined || context === chain.leaf.statement.authority_context_id) return false;
  return !(await historyOf(tenant, chain.leaf, service, look.nextSeq)).contexts.has(context);
}

async function contentOf(
  tenant: Tenant,
  demand: Demand,
  look: Look,
  capabilities: Content['capabilities'],
  own: Providers | undefined,
): Promise<Content> {
  const { chain, level, service } = demand;
  const { actor, principal, authority_context_id } = chain.leaf.statement;
  // The root's, which an operator wrote. An agent that delegates can give its child any source.
  const issuer = chain.root.statement.authority_source.issuer ?? `urn:procura:tenant:${tenant.config.tenant}`;
  const content: Content = { identity: { actor: actor.id, principal: principal.id, issuer } };
  if (level >= 'I1') content.capabilities = capabilities;
  if (level < 'I2') return content;

  const { receipts, log } = await historyOf(tenant, chain.leaf, service, look.nextSeq);
  content.receipts = receipts;
  if (level >= 'I3') content.log = log;
  if (level < 'I4') return content;

  if (!own && tenant.config.stateProviders.size === 0)
    throw refusal('STATE_PROVIDER_MISSING', 'the configuration has no state_providers');
  const providers = providersOf(tenant.config, own);
  const context = demand.context ?? authority_context_id ?? chain.root.id;
  const query = { principal: principal.id, actor: actor.id, context, level };
  const { roots, state, ...higher } = await gatherState(providers, query, tenant.config.limits);
  content.context = { name: context, labels: look.seen, roots, state, providers: Object.keys(providers) };
  if (level >= 'I5') content.persistentState = higher.persistentState;
  if (level >= 'I6') content.otherContexts = higher.otherContexts;
  if (level >= 'I7') content.remainingState = higher.remainingState;
  return content;
}

async function disclose(
  tenant: Tenant,
  { chain, service, level, purpose }: Demand,
  content: Content,
): Promise<Disclosure> {
  // A child's terms are never looser than its parent's, so the last grant has the strictest.
  const { retention, redisclosure, training_use, purpose: permitted } = chain.leaf.statement.inspection;
  const nowMs = tenant.store.nowMs();
  const signed: Omit<Disclosure, 'jws'> = {
    disclosureId: randomUUID(),
    tenant: tenant.config.tenant,
    grant: chain.leaf.id,
    service,
    level,
    issuedAt: formatInstant(nowMs),
    terms: {
      retainUntil: retention === undefined ? null : formatInstant(nowMs + parseDuration(retention)),
      redisclosure,
      trainingUse: training_use,
      purpose: permitted ?? purpose ?? null,
    },
    content,
  };
  // What is returned is what was signed, with no member that is merely undefined.
  return {
    ...(parseExact(stringify(signed)) as unknown as typeof signed),
    jws: await sign(tenant.signers.evidence, DISCLOSURE_TYPE, signed),
  };
}

const DENIALS: Partial<Record<ReasonCode, string>> = {
  INSPECTION_CEILING_EXCEEDED: "That level is above the agent's ceiling.",
  STATE_PROVIDER_MISSING: "There is no provider of the agent's state, so nothing above I3 can be disclosed.",
};

/** A reason's detail may name an ancestor or another root, which the verifier may not know of. */
function refused(reasons: readonly Reason[]): Exclude<Inspection, { status: 'disclosed' }> {
  const reasonCodes = codesOf(reasons);
  const [code] = reasonCodes as [ReasonCode];
  if (statusOf(code) === 'unavailable')
    return { status: 'unavailable', reasonCodes, message: 'The state could not be gathered. Try again later.' };
  return { status: 'denied', reasonCodes, message: DENIALS[code] ?? 'This grant cannot be inspected so.' };
}
