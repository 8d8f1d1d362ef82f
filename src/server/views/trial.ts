/** "What if?" It tells an operator or an auditor no more than `POST /v1/explain` and the evidence do. */
import { stringify } from 'lossless-json';
import * as z from 'zod';
import { targetOf, toolsOf } from '../../analysis/check/target.ts';
import { type Changes, type Open, Retrial } from '../../analysis/retrial.ts';
import { grantOf, Trial } from '../../analysis/trial.ts';
import { compiledVersion, findVersion, readerOf } from '../../analysis/versions.ts';
import { whyOf } from '../../analysis/why.ts';
import type { Loaded } from '../../core/policy/compile.ts';
import { kindOf } from '../../core/records/terms.ts';
import { argumentsRead } from '../../core/request/tool.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { CallOptions } from '../../engine/call.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Explanation } from '../../engine/explain.ts';
import { acceptedDefinition } from '../../engine/pins.ts';
import { unexpired } from '../../engine/releases/bundle.ts';
import { type Classified, isInScope } from '../../engine/releases/in-force.ts';
import { noDecision } from '../../evidence/archived.ts';
import { mended } from '../../gateways/mcp/catalogue/definition.ts';
import { loadResolvers } from '../../resolve/validate.ts';
import { messageOf, type Reason, type ReasonCode, refusal } from '../../util/errors.ts';
import { name, strict } from '../../util/fields.ts';
import { isObject, type JsonObject, parseJson } from '../../util/json.ts';
import { fieldsOf } from './fields.ts';
import { meaningOf } from './meanings.ts';
import { findDecision } from './records.ts';
import { rulesNamed } from './rules.ts';

const SUGGESTED_GRANTS = 200;
const MAX_ITEMS_SHOWN = 20;

export type TrialForm = Awaited<ReturnType<typeof trialForm>>;
export type TrialBody = z.input<typeof trialBody>;
export type TrialResult = Awaited<ReturnType<typeof trialResult>>;
export type TrialAnswer = TrialResult['answers'][number];

/** JSON comes as text, so that the browser rounds no number. */
const json = z.string().optional();

export const trialQuery = strict({ decision: name.optional() });

export const trialBody = strict({
  /** Or an agent. */
  grant: name,
  tool: name,
  args: json,
  facts: json,
  hints: json,
  purpose: name.optional(),
  confined: z.boolean().default(false),
  /** Is tried besides the policy in force and the shadow. */
  version: z.string().max(128).optional(),
  /** The recorded call that the rest are a change of. */
  decision: name.optional(),
  whole: z.boolean().default(false),
  now: z.boolean().default(false),
});

/** No server is started, so a tool has its server's schema only once that is pinned. */
async function targetFor(tenant: Tenant, action: string) {
  const tool = findTool(tenant.config, action);
  const service = tool && tenant.config.services.get(tool.service);
  if (!tool || !service) return undefined;
  await loadResolvers(tool);
  const pinned = await acceptedDefinition(tenant, service, tool);
  const live = new Map(pinned && [[tool.service, new Map([[tool.name, mended(pinned)]])]]);
  return { ...targetOf(tool, { live }), lacksSchema: !pinned && (service.command ?? service.url) !== undefined };
}

async function retrialOf(tenant: Tenant, decisionId: string) {
  const record = await findDecision(tenant, { decisionId });
  if (!record) throw await noDecision(tenant, 'there is no decision of that id');
  return Retrial.of(tenant, record, await targetFor(tenant, record.tool));
}

const written = (value: unknown) => stringify(value, undefined, 2);

const meaningsOf = (codes: readonly string[]) => (codes as ReasonCode[]).map(meaningOf).join(' ');

function recordedOf({ record, args, facts, past }: Retrial) {
  const { decisionId, time, tool, grant, purpose, hints, confined = false, observed = record } = record;
  const kept = new Set(fieldsOf(record.args).map(({ path }) => path));
  const workedOut = fieldsOf(args).flatMap(({ path }) => (kept.has(path) ? [] : path.replace(/\[\d+\]/g, '')));
  return {
    ...{ decisionId, time, tool, grant, purpose, confined },
    ...{ args: written(args), facts: written(facts?.length === 1 ? facts[0] : facts), hints: written(hints) },
    workedOut: [...new Set(workedOut)],
    kind: kindOf(observed),
    meaning: meaningsOf(observed.reasonCodes),
    wasApproved: record.effect === 'allow' && record.approvalId !== undefined,
    wasObserved: record.observed !== undefined,
    unreplayable: 'unreplayable' in past ? past.unreplayable : undefined,
  };
}

/** What the form offers, and the recorded call that fills it in. */
export async function trialForm(tenant: Tenant, { decision }: z.output<typeof trialQuery>) {
  const grants = await tenant.rows({ table: 'grants', by: 'after', key: '', limit: SUGGESTED_GRANTS });
  return {
    tools: toolsOf(tenant.config).map((tool) => ({
      tool: tool.action,
      reads: [...new Set(argumentsRead(tool).map(({ path }) => path.join('.')))],
      each: tool.each?.join('.'),
      facts: Object.keys(tool.facts),
    })),
    grants: grants.map(({ id, statement }) => ({ id, actor: statement.actor.id })),
    hasCodingAgent: tenant.config.hasCodingAgent,
    recorded: decision === undefined ? undefined : recordedOf(await retrialOf(tenant, decision)),
  };
}

function objectsIn({ config: { limits } }: Tenant, what: string, text: string | undefined, takesList = false) {
  if (!text?.trim()) return undefined;
  try {
    const value = parseJson(text, limits.nesting, limits.requestValues);
    const objects: readonly unknown[] = takesList ? [value].flat() : [value];
    if (objects.length > 0 && objects.every(isObject)) return objects as readonly JsonObject[];
    throw new RangeError('it must be an object, such as {"name": "value"}');
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `the field ${what} cannot be read: ${messageOf(error)}`);
  }
}

interface Candidate {
  readonly policy: Loaded;
  readonly number?: number | undefined;
  readonly role?: 'in force' | 'in shadow' | undefined;
}

const digestOf = (policy: Loaded) => ('rulesFor' in policy ? policy.digest : undefined);

/** What decides this tool's calls, its shadow, and each of the named versions that is neither. */
async function candidatesFor({ tenant, policies: { source } }: Engine, tool: Classified, names: readonly string[]) {
  const { serving = [], shadow } = tenant.config.bundleKeys ? await readerOf(tenant).read() : {};
  const number = serving.find((each) => isInScope(each, tool))?.version;
  const candidates: Candidate[] = [{ role: 'in force', number, policy: await source.current(tool) }];
  const tried = shadow && isInScope(shadow, tool) ? unexpired(shadow.bundle, tenant.store.nowMs()) : [];
  if ('policy' in tried) candidates.push({ role: 'in shadow', number: tried.version, policy: tried.policy });
  for (const name of names) {
    const isAmong = ({ number, policy }: Candidate) =>
      'rulesFor' in policy && [String(number), policy.digest].includes(name);
    if (candidates.some(isAmong)) continue;
    const version = await findVersion(tenant, source, name);
    candidates.push({ number: version.number, policy: compiledVersion(version) });
  }
  return candidates;
}

type Said = Pick<Explanation, 'effect' | 'causes'> & {
  readonly reasonCodes: readonly string[];
  readonly reasons: readonly Reason[];
  readonly rules: readonly string[];
  readonly obligations?: readonly string[];
  readonly steps?: Explanation['steps'];
};

async function verdictOf(tenant: Tenant, policy: Loaded, said: Said) {
  const { reasonCodes, reasons, causes, obligations = [], steps = [] } = said;
  const why = await whyOf(tenant, { policyDigest: digestOf(policy), causes });
  const names = [...said.rules, ...causes.flatMap(({ rule }) => rule?.name ?? [])];
  const isInWhy = ({ rule, detail }: Reason) =>
    why.some((each) => (rule ? each.rule?.name === rule && !detail.includes(', since ') : each.detail === detail));
  const ledger = steps.find(({ step, result }) => step === 'reserve' && result === 'passed');
  return {
    ...{ kind: kindOf(said), meaning: meaningsOf(reasonCodes), why, obligations, ledger: ledger?.detail },
    reasons: [...new Set(reasons.flatMap((each) => (isInWhy(each) ? [] : each.detail)))],
    rules: 'rulesFor' in policy ? rulesNamed(policy, names) : [],
  };
}

export async function trialResult(engine: Engine, body: z.output<typeof trialBody>) {
  const { tenant } = engine;
  const retrial = body.decision === undefined ? undefined : await retrialOf(tenant, body.decision);
  const action = retrial?.record.tool ?? body.tool;
  const target = await targetFor(tenant, action);
  const [tool, riskClass] = [target?.tool, target?.tool.riskClass ?? retrial?.record.riskClass ?? ''];
  const changes: Changes = {
    args: objectsIn(tenant, 'Arguments', body.args)?.[0] ?? {},
    facts: objectsIn(tenant, 'Facts', body.facts, true),
    hints: objectsIn(tenant, 'Hints', body.hints)?.[0] ?? {},
    ...{ purpose: body.purpose, isConfined: body.confined, isWhole: body.whole },
  };
  const past = retrial && !body.now && 'call' in retrial.past ? retrial.past : undefined;
  const grant = past?.call.chain.leaf.id ?? (await grantOf(engine, body.grant, tool));
  const options = { grant, purpose: changes.purpose, hints: changes.hints as CallOptions['hints'] };
  const schemas = [target?.live?.inputSchema].filter(isObject);
  const call = { action, tool, args: changes.args, schemas, options };
  const trial = new Trial(engine, call, changes.facts, changes.isConfined);

  async function tryUnder(policy: Loaded): Promise<Said | Open> {
    if (!retrial) return trial.under(policy);
    if (past) return retrial.under(policy, changes, past);
    const derived = retrial.requestUnder(policy, changes, true);
    if (!('request' in derived)) return derived;
    const needs = retrial.needsOf({ ...derived, policy, chain: (await tenant.authority(grant)).chain }, changes);
    return needs.length > 0 ? { needs } : trial.under(policy);
  }

  const decidedBy = past && digestOf(past.call.policy);
  const names = [body.version, decidedBy].filter((each) => each !== undefined);
  const answers = [];
  for (const { policy, ...version } of await candidatesFor(engine, { action, riskClass }, names)) {
    const [said, digest] = [await tryUnder(policy), digestOf(policy)];
    answers.push({
      ...{ ...version, digest, decidedIt: digest !== undefined && digest === decidedBy },
      verdict: 'effect' in said ? await verdictOf(tenant, policy, said) : undefined,
      open: 'effect' in said ? undefined : said,
    });
  }
  return {
    ...{ grant, answers, isReplay: past !== undefined, observe: tenant.config.observe },
    hasGivenFacts: changes.facts !== undefined && tool?.hasFacts !== false,
    lookedUp: trial.lookedUp?.values.slice(0, MAX_ITEMS_SHOWN).map(fieldsOf) ?? [],
    lacksSchema: target?.lacksSchema === true,
  };
}
