import { preparsePolicySet, statefulIsAuthorized } from '@cedar-policy/cedar-wasm/nodejs';
import { CAP, PAYEES, TENANT, THRESHOLD } from '../support/workload.js';

function policiesOf(tool) {
  const scope = `(principal, action == Action::"${tool}", resource)`;
  return {
    tenant: `permit ${scope} when { context.tenant == "${TENANT}" };`,
    cap: `forbid ${scope} when { context.cents > ${CAP * 100} };`,
    payees: `forbid ${scope} unless { ${JSON.stringify(PAYEES)}.contains(context.supplier) };`,
    status: `forbid ${scope} when { context.status != "active" };`,
    threshold: `forbid ${scope} when { context.cents > ${THRESHOLD * 100} };`,
  };
}

/** Parsed ahead, one policy set for each action. Cedar has two effects, so approval is the threshold forbidding alone. */
export function cedar(tools) {
  for (const tool of tools) {
    const parsed = preparsePolicySet(tool, { staticPolicies: policiesOf(tool) });
    if (parsed.type !== 'success') throw new Error(JSON.stringify(parsed));
  }
  return ({ tool, tenant, cents, supplier, status }) => {
    const { decision, diagnostics } = statefulIsAuthorized({
      principal: { type: 'Agent', id: 'clerk' },
      action: { type: 'Action', id: tool },
      resource: { type: 'Supplier', id: supplier },
      context: { tenant, cents, supplier, status },
      preparsedPolicySetId: tool,
      entities: [],
    }).response;
    return diagnostics.reason.join() === 'threshold' ? 'approval_required' : decision;
  };
}
