/** Grants that nobody issued beforehand: a person consents to one, or their company's provider vouches for it. */

import { randomBytes } from 'node:crypto';
import { chainOf, unstoredLink } from '../../core/grants/chain.ts';
import { couldCover } from '../../core/grants/covers.ts';
import { inheritLimits } from '../../core/grants/limits.ts';
import { widenings } from '../../core/grants/narrow.ts';
import { exactId, isSameParty } from '../../core/grants/party.ts';
import { encodeSegment, splitUri } from '../../core/grants/resource.ts';
import { completeRoot } from '../../core/grants/root.ts';
import { type RootDraft, rootDraft, type Statement } from '../../core/grants/statement.ts';
import type { Config } from '../../deployment/config/config.ts';
import { knownAs } from '../../deployment/config/people.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import type { Template } from '../../deployment/config/templates.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Operation } from '../../ledger/books.ts';
import { standsFor, vouch } from '../../ledger/identity/vouched.ts';
import { issue } from '../../ledger/issue.ts';
import type { Vouched } from '../../ledger/rows/identity.ts';
import { absolutePath } from '../../resolve/paths.ts';
import { ProcuraError } from '../../util/errors.ts';
import { digest } from '../../util/json.ts';
import { formatInstant } from '../../util/time.ts';
import { readDraft, refuseGaps } from './draft.ts';

interface Person {
  readonly id: string;
  /** Those that their login gives. */
  readonly groups?: readonly string[] | undefined;
}

export function isFor(config: Config, { people, groups }: Template, person: Person): boolean {
  const theirs = knownAs(config.people, person.id, person).groups;
  return (
    people.some((id) => id === '*' || isSameParty(id, person.id)) ||
    groups.some((group) => theirs.includes(group.replaceAll('{tenant}', nameOf(config.tenant))))
  );
}

/** Those that a person may give to an actor, in the configuration's order. With `services`, those of use at one of them. */
export function templatesFor(config: Config, person: Person, actor: string, services?: readonly string[]): Template[] {
  return config.templates.filter(
    (template) =>
      isFor(config, template, person) &&
      (template.actors?.includes(actor) ?? true) &&
      (!services || services.some((service) => reaches(config, template, service))),
  );
}

const reached = new WeakMap<Config, Map<string, boolean>>();

function reaches(config: Config, template: Template, service: string): boolean {
  const known = reached.get(config) ?? new Map<string, boolean>();
  const key = `${template.name} ${service}`;
  if (!known.has(key)) {
    const chain = chainOf([unstoredLink(widestGrant(config, template, 'anyone', 'anyone', 0), [''], 0)]);
    const tools = [...(config.services.get(service)?.tools.values() ?? [])];
    reached.set(
      config,
      known.set(
        key,
        tools.some((tool) => couldCover(chain, tool)),
      ),
    );
  }
  return known.get(key) === true;
}

/** The widest terms that a person can give, with their own id in the place of `{principal}`. */
export const termsOf = ({ grant }: Template, principal: string): Template['grant'] => ({
  ...grant,
  resources: grant.resources.map((text) => text.replaceAll('{principal}', () => encodeSegment(exactId(principal)))),
});

function draftOf(config: Config, template: Template, principal: string, actor: string, nowMs: number): RootDraft {
  const terms = termsOf(template, principal);
  // In a path, `..` would be resolved before it could be refused.
  const resources = terms.resources
    .filter((_, at) => !(/^\.+$/.test(exactId(principal)) && template.grant.resources[at]?.includes('{principal}')))
    .map((text) => (splitUri(text) || text.startsWith('*') ? text : absolutePath(text, config.folder)));
  const parties = { principal: { type: 'human', id: principal }, actor: { type: 'agent', id: actor } };
  const stated = { ...terms, ...parties, resources, relationship: 'delegated', metadata: { template: template.name } };
  return readDraft({ ...stated, expires_at: formatInstant(nowMs + template.for) }, rootDraft, config);
}

/** What a person would give if they took nothing away. */
export const widestGrant = (config: Config, template: Template, principal: string, actor: string, nowMs: number) =>
  completeRoot(draftOf(config, template, principal, actor, nowMs), { id: '', nowMs }, config.permitted);

/** What a person takes away from a template's terms. */
export interface Narrowing extends Partial<Pick<RootDraft, 'aars_actions' | 'resources' | 'limits'>> {
  readonly forMs?: number | undefined;
}

export interface TemplateRequest {
  readonly template: Template;
  readonly principal: string;
  readonly actor: string;
  readonly source: Statement['authority_source'];
  readonly narrowing?: Narrowing | undefined;
}

/** A grant from a template counts only for the tokens of its consent, or for a token that still fits the template. */
export const isByHand = (id: string): boolean => !/^[cv]-[\da-f]{24}$/.test(id);

/** One person's grants from a template share an account, so that a new one refills no budget. */
export const accountOf = ({ name }: Template, principal: string): string =>
  `template ${digest([name, exactId(principal)]).slice(-32)}`;

/** The person has just said yes, which gives a new grant whatever became of earlier ones. */
export function consentedGrant(tenant: Tenant, request: TemplateRequest): Operation<Statement> {
  const { template, principal } = request;
  const author = { by: principal, as: 'principal' } as const;
  const issuing = { id: `c-${randomBytes(12).toString('hex')}`, author, account: accountOf(template, principal) };
  return issue(narrowed(tenant, request), issuing, tenant.config.permitted);
}

/**
 * With nobody's consent, it gives the actor's last grant until that expires or the template changes, and for good once it
 * is revoked. So the grant that it returns may be out of force.
 */
export async function issueFromTemplate(tenant: Tenant, request: TemplateRequest): Promise<Statement> {
  const { template, principal, actor } = request;
  const account = accountOf(template, principal);
  const author = { by: principal, as: 'principal' } as const;
  const id = `v-${randomBytes(12).toString('hex')}`;
  const mark = { id: `${account} ${digest(actor).slice(-32)}`, grant: id, terms: digest(template) };
  while (true) {
    const last = (await tenant.row('marks', mark.id)) as Vouched | undefined;
    const [old, state] = last ? await Promise.all([tenant.grant(last.grant), tenant.row('standings', last.grant)]) : [];
    if (old && standsFor(state, last?.terms === mark.terms, tenant.store.nowMs())) return old.statement;
    const issuing = issue(narrowed(tenant, request), { id, author, account }, tenant.config.permitted, old);
    const statement = await tenant.commit(vouch(mark, last, issuing));
    if (statement) return statement;
  }
}

/** Throws each way in which the person's terms are wider than the template's. */
function narrowed({ config, store }: Tenant, { template, principal, actor, source, narrowing = {} }: TemplateRequest) {
  const minting = { id: '', nowMs: store.nowMs() };
  const widest = { ...draftOf(config, template, principal, actor, minting.nowMs), authority_source: source };
  const { aars_actions = widest.aars_actions, resources = widest.resources, limits, forMs = template.for } = narrowing;
  const chosen = { aars_actions, resources, limits: inheritLimits(widest.limits, limits) };
  const draft = readDraft(
    { ...widest, ...chosen, expires_at: formatInstant(minting.nowMs + forMs) },
    rootDraft,
    config,
  );
  const statement = refuseGaps(completeRoot(draft, minting, config.permitted), draft, config);
  const wider = [...widenings(completeRoot(widest, minting, config.permitted), statement)];
  if (wider.length > 0) throw new ProcuraError(wider);
  return draft;
}
