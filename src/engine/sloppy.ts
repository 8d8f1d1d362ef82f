/** An argument of the wrong type may reach its server only if the decision does not turn on it. */
import { type Rule, ruleSetsOf } from '../core/policy/compile.ts';
import { limitedArguments } from '../core/records/decision.ts';
import { gapsOf } from '../core/request/twins.ts';
import { findTool } from '../deployment/config/config.ts';
import { refuseSloppy } from '../resolve/validate.ts';
import type { CallContext } from './context.ts';

/** Step 1 has seen to what the declaration reads. What limits and rules read is known only now. */
export function refuseIfReadSloppily({ engine: { config }, request, chain, policy }: CallContext): void {
  const { tool, sloppy } = request;
  if (!sloppy) return;
  const sets = ruleSetsOf(policy, request);
  const isScored = ({ reads }: Rule) => config.hints.size > 0 && reads.some(([variable]) => variable === 'hints');
  const seeAll =
    config.services.get(tool.service)?.decision_point ||
    sets.some(({ rules }) => rules.some((rule) => rule.stated.obligations?.length || isScored(rule)));
  const gaps = chain.links.flatMap(({ statement }) => gapsOf(tool, statement.limits, (name) => findTool(config, name)));
  refuseSloppy(sloppy, [
    ...(seeAll ? [[]] : []),
    ...sets.flatMap(({ argumentsRead }) => argumentsRead),
    ...limitedArguments(chain, tool.action),
    ...gaps.map(({ twin }) => twin),
  ]);
}
