/** Sorts one tenant's history, effects and evidence for the checks. */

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
  return {
    ...effect,
    call,
    nonce,
    chain: grants.get(grant).chain,
    cents: tool === 'notify' ? 0 : sum(items.map(({ cents }) => cents)),
    keys: tool.startsWith('pay') ? items.map(({ supplier, invoice }) => `${supplier} ${invoice.toLowerCase()}`) : [],
  };
}

export function viewOf(audit, allOperations, allEffects) {
  const { tenant, records } = audit;
  const operations = allOperations.filter((operation) => operation.tenant === tenant);
  const grants = grantsOf(operations);
  const effects = allEffects
    .filter(({ callId }) => allOperations[callId].tenant === tenant)
    .map((effect) => explained(effect, allOperations[effect.callId], grants));
  const ofType = groupBy(records, ({ type }) => [type]);
  const recordsOf = (type) => ofType.get(type) ?? [];
  const transitions = groupBy(recordsOf('transition'), ({ decisionId }) => [decisionId]);
  return {
    ...audit,
    operations,
    grants,
    effects,
    recordsOf,
    calls: operations.filter(({ method }) => method === 'call'),
    /** The operations of one kind that were acknowledged. */
    acknowledged: (method) => operations.filter((operation) => operation.method === method && operation.value),
    effectsUnder: groupBy(effects, ({ chain }) => chain),
    decisions: new Map(recordsOf('decision').map((record) => [record.decisionId, record])),
    statesOf: (decisionId) => transitions.get(decisionId)?.map(({ state }) => state) ?? [],
  };
}
