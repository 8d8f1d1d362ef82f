/** Sorts one tenant's history, effects and evidence for the checks. */
import { eventsOf } from '../deployment.js';

export const centsOf = (amount) => Math.round(Number(amount) * 100);

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** The money of a decision, by its record. */
export const recordedCents = ({ items = [] }) => sum(items.map(({ money }) => centsOf(money?.amount ?? 0)));

export function groupBy(items, keysOf) {
  const groups = new Map();
  for (const item of items) for (const key of keysOf(item)) if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  return groups;
}

/** Every grant that was asked for, with its chain and its limits as they were asked for. */
function grantsOf(operations) {
  const grants = new Map();
  for (const { method, params } of operations) {
    if (method !== 'grants.issue' && method !== 'grants.delegate') continue;
    const [parent, { authority_id: id, limits }] = method === 'grants.issue' ? [undefined, params[0]] : params;
    const chain = [...(grants.get(parent)?.chain ?? []), id];
    grants.set(id, { chain, budget: centsOf(limits.budgets[0].amount), calls: limits.calls ?? Infinity });
  }
  return grants;
}

/** An effect's money and keys are read from what the tool received; its grant and nonce from what the client sent. */
function explained(effect, call, grants) {
  const { tool, grant, nonce } = call.params;
  const items = effect.args.payments ?? [effect.args];
  const events = eventsOf({ tool, args: effect.args });
  const scope = tool === 'pay_batch' ? 'pay' : tool;
  return {
    ...effect,
    call,
    nonce,
    chain: grants.get(grant).chain,
    cents: tool === 'notify' ? 0 : sum(items.map(({ cents }) => cents)),
    events,
    keys:
      events.length > 0 ? items.map(({ supplier, invoice }) => `${scope} ${supplier} ${invoice.toLowerCase()}`) : [],
  };
}

function logOf(records) {
  const ofType = groupBy(records, ({ type }) => [type]);
  const recordsOf = (type) => ofType.get(type) ?? [];
  const transitions = groupBy(recordsOf('transition'), ({ decisionId }) => [decisionId]);
  return {
    records,
    recordsOf,
    decisions: new Map(recordsOf('decision').map((record) => [record.decisionId, record])),
    statesOf: (decisionId) => transitions.get(decisionId)?.map(({ state }) => state) ?? [],
  };
}

/** The log as the old store has it: the lost records, after those kept ones that concern the same trees. */
function abandonedLog(records, { kept, lost }) {
  const roots = new Set(lost.map(({ chain }) => chain?.[0]));
  return logOf([...records.slice(0, kept).filter(({ chain }) => !chain || roots.has(chain[0])), ...lost]);
}

export function viewOf(audit, history, allEffects) {
  const { tenant, records } = audit;
  const operations = history.operations.filter((operation) => operation.tenant === tenant);
  const ofMethod = groupBy(operations, ({ method }) => [method]);
  const asked = (method) => ofMethod.get(method) ?? [];
  const grants = grantsOf(operations);
  const log = logOf(records);
  const losses = history.losses.map((loss) => ({
    ...loss,
    ...loss.logs[tenant],
    log: abandonedLog(records, loss.logs[tenant]),
    /** The calls that had left, by the records that were lost. */
    dispatched: new Set(
      loss.logs[tenant].lost.flatMap(({ state, decisionId }) => (state === 'dispatched' ? decisionId : [])),
    ),
  }));
  const effects = allEffects
    .filter(({ callId }) => history.operations[callId].tenant === tenant)
    .map((effect) => {
      // An effect is forgotten only if the old store shows its dispatch, and it is then judged by that store's log.
      const forgottenIn = losses.findLast(({ dispatched }) => dispatched.has(effect.decisionId));
      return {
        ...explained(effect, history.operations[effect.callId], grants),
        forgottenIn,
        log: forgottenIn?.log ?? log,
      };
    });
  const shown = new Map(asked('approvals.show').flatMap(({ params, value }) => (value ? [[params[0], value]] : [])));
  const approved = new Set(asked('approvals.approve').map(({ params }) => params[0]));
  return {
    ...audit,
    ...log,
    operations,
    grants,
    effects,
    losses,
    /** The log that survived, and each that was abandoned. */
    logs: [log, ...losses.map((loss) => loss.log)],
    calls: asked('call'),
    asked,
    /** The operations of one kind that were acknowledged. */
    acknowledged: (method) => asked(method).filter((operation) => 'value' in operation),
    effectsUnder: groupBy(effects, ({ chain }) => chain),
    /** What a person saw before approving the request whose approval an effect used, if anyone did. */
    approvalOf(effect) {
      const { approvalId } = effect.log.decisions.get(effect.decisionId) ?? {};
      return approved.has(approvalId) ? shown.get(approvalId) : undefined;
    },
  };
}

/** Runs a check that needs only a log on each of them. */
export function* inEveryLog(view, find) {
  for (const log of view.logs) yield* find({ ...view, ...log });
}
