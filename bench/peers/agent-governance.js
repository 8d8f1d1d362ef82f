import { ConflictResolutionStrategy, PolicyEngine } from '@microsoft/agent-governance-sdk';
import { CAP, PAYEES, TENANT, THRESHOLD } from '../support/workload.js';

const RULES = [
  ['tenant', `tenant == '${TENANT}'`, 'allow', 0],
  ['cap', `cents > ${CAP * 100}`, 'deny', 2],
  ['payees', `supplier not in [${PAYEES.map((payee) => `'${payee}'`).join(', ')}]`, 'deny', 2],
  ['status', `status != 'active'`, 'deny', 2],
  ['threshold', `cents > ${THRESHOLD * 100}`, 'require_approval', 1],
];

/** An engine with one tool's rules need not ask which tool is called. */
export function agentGovernance(tools) {
  const engine = new PolicyEngine([], ConflictResolutionStrategy.DenyOverrides);
  const rules = tools.flatMap((tool) =>
    RULES.map(([name, condition, ruleAction, priority]) => ({
      name: `${tool}/${name}`,
      condition: tools.length > 1 ? `tool == '${tool}' and ${condition}` : condition,
      ruleAction,
      priority,
    })),
  );
  engine.loadPolicy({ name: 'payments', agents: ['*'], default_action: 'deny', rules });
  return (input) => {
    const { action } = engine.evaluatePolicy('agent:clerk', input);
    return action === 'require_approval' ? 'approval_required' : action;
  };
}
