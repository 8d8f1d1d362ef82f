/** The inverse of `recordedInputs`: from a decision's record back to what `decide` was given. */

import { blockedPrincipal, type Chain } from '../core/grants/chain.ts';
import { decodeSegment, type Resource, type Segments } from '../core/grants/resource.ts';
import type { Policy } from '../core/policy/compile.ts';
import type { Circumstances, RuntimeDecisionInput } from '../core/policy/contract.ts';
import type { DecisionEntry, EvidenceRecord, RecordedItem } from '../core/records/record.ts';
import { type Item, requestOf, type ToolRequest, viewsOf } from '../core/request/request.ts';
import { isAliasOfTable, isTable } from '../core/request/table.ts';
import type { Tool } from '../core/request/tool.ts';
import { isList, isObject, type JsonObject, valueAt } from '../util/json.ts';
import { toMoney } from '../util/money.ts';

type Inputs = 'principal' | 'actor' | 'items' | 'verbs' | 'grantDigests' | 'requestDigest' | 'stateVersion';

/** The record of a call that reached step 5. */
export type DecidedRecord = DecisionEntry &
  Pick<EvidenceRecord, 'tenant'> & {
    readonly [Field in Inputs | 'decidedAt' | 'agentVersion' | 'riskClass']: NonNullable<DecisionEntry[Field]>;
  };

export const isDecided = (record: DecisionEntry): record is DecidedRecord => record.inputDigest !== undefined;

export const whyUndecided = ({ decidedAt }: DecisionEntry): string =>
  decidedAt === undefined ? 'it was refused before it was decided' : 'its data was erased';

/** As much of the tool as `decide` reads. */
export function toolOf({
  tool: action,
  verbs,
  inspection,
  factsMissing,
  each,
  moneyArgs,
  fromServer,
}: DecidedRecord): Tool {
  const service = action.slice(0, action.indexOf('/'));
  const [amount, currency] = moneyArgs?.map((path) => path.split('.')) ?? [];
  const money = amount && currency && { amount, currency };
  const tool = { action, service, verbs, inspection, money, each: each?.split('.'), hasFacts: factsMissing === true };
  // A record has no secret left to hide.
  return { ...tool, isFromServer: fromServer, secret: [] } as unknown as Tool;
}

export function recordedRequest(record: Pick<DecidedRecord, 'args' | 'each' | 'items'>, tool: Tool): ToolRequest {
  const { args = {}, each } = record;
  const batch = each === undefined ? undefined : valueAt(args, each.split('.'));
  const items = record.items.map((recorded, index): Item => {
    const member = isList(batch) ? batch[index] : undefined;
    const own: JsonObject = each === undefined ? args : isObject(member) ? member : {};
    const { money } = recorded;
    const resources = resourcesIn(recorded);
    const byUri = new Map(resources.map((resource) => [resource.uri, resource]));
    const effects = recorded.effects?.map((each) => ({
      ...each,
      resources: each.resources.flatMap((uri) => byUri.get(uri) ?? []),
    }));
    return {
      args: own,
      views: each === undefined ? [[args]] : viewsOf(own, args),
      effects: effects ?? [{ verbs: tool.verbs, resources }],
      resources,
      money: money && toMoney(money),
      key: undefined,
    };
  });
  return requestOf(tool, args, items);
}

/** A rule asks whether any resource of the item has an alias, so only among tables does it matter whose each one was. */
const resourcesIn = ({ resources, aliases = [], folders, forbidden }: RecordedItem): Resource[] =>
  resources.map((uri) => ({
    uri,
    segments: segmentsOf(uri),
    aliases: aliases.map(segmentsOf).filter((alias) => !isTable(alias) || isAliasOfTable(alias, segmentsOf(uri))),
    ...(folders?.includes(uri) && { folder: true }),
    ...(forbidden?.includes(uri) && { forbidden: 'is out of bounds for every grant' }),
  }));

/** The exact inverse of `resourceAt`, which keeps an empty last segment. */
function segmentsOf(uri: string): Segments {
  const [scheme = '', , host = '', ...path] = uri.split('/');
  return [scheme, host, ...(uri === `${scheme}///` ? [] : path)].map(decodeSegment);
}

/** The two arguments of `decide`, as far as the record kept them. */
export function recordedCall(record: DecidedRecord, chain: Chain, policy: Policy, tool = toolOf(record)) {
  const call: Circumstances = {
    request: recordedRequest(record, tool),
    chain,
    purpose: record.purpose,
    requestDigest: record.requestDigest,
    blocks: [
      ...(record.principalBlocked ? [blockedPrincipal(record.principal)] : []),
      ...(record.actorBlocked ? [{ code: 'ACTOR_BLOCKED', detail: 'an actor was blocked' } as const] : []),
    ],
    authentication: record.authentication && { ...record.authentication, claims: record.claims },
    facts: record.factsMissing ? [] : record.items.map(({ facts = {} }) => facts),
    notFound: record.factsNotFound ?? [],
    history: record.items.map(({ history = [] }) => history),
    seen: record.seen ?? [],
    hints: record.hints ?? {},
    isConfined: record.confined === true,
    missing: [],
    policy,
  };
  return { input: recordedInput(record, call), call };
}

const recordedInput = (record: DecidedRecord, { chain, request }: Circumstances): RuntimeDecisionInput => ({
  principal: { id: record.principal, tenantId: record.tenant, status: record.principalBlocked ? 'blocked' : 'active' },
  agent: { id: record.actor, version: record.agentVersion },
  authority: { grantId: chain.leaf.id, grantDigest: chain.digest },
  request: {
    action: record.tool,
    resource: request.resources.map(({ uri }) => uri).join(' '),
    canonicalDigest: record.requestDigest,
  },
  context: { now: record.decidedAt, riskClass: record.riskClass, stateVersion: record.stateVersion },
});
