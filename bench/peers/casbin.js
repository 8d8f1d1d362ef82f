import { newEnforcer, newModelFromString } from 'casbin';
import { CAP, PAYEES, TENANT, THRESHOLD } from '../support/workload.js';

// The cheap comparison comes first, so that another tool's rule is never evaluated.
const MODEL = `
[request_definition]
r = tool, call
[policy_definition]
p = tool, rule, eft, effect
[policy_effect]
e = priority(p.eft) || deny
[matchers]
m = r.tool == p.tool && eval(p.rule)`;

const rulesOf = (tool) => [
  [tool, `r.call.cents > ${CAP * 100}`, 'deny', 'deny'],
  [tool, '!isPayee(r.call.supplier)', 'deny', 'deny'],
  [tool, 'r.call.status != "active"', 'deny', 'deny'],
  [tool, `r.call.cents > ${THRESHOLD * 100}`, 'deny', 'approval_required'],
  [tool, `r.call.tenant == "${TENANT}"`, 'allow', 'allow'],
];

/** The first rule that matches decides. Casbin has two effects, so a rule's last field carries the third. */
export async function casbin(tools) {
  const payees = new Set(PAYEES);
  const enforcer = await newEnforcer(newModelFromString(MODEL));
  await enforcer.addFunction('isPayee', (supplier) => payees.has(supplier));
  await enforcer.addPolicies(tools.flatMap(rulesOf));
  return (input) => enforcer.enforceExSync(input.tool, input)[1][3] ?? 'deny';
}
