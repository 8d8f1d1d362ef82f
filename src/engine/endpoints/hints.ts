/** Where hints come from: the code around the library, a host that the configuration names, or a scorer. Never the agent. */
import { actorsOf } from '../../core/grants/chain.ts';
import { unauthorised } from '../../core/policy/decide.ts';
import { actorIdsOf, selects } from '../../core/policy/select.ts';
import type { Listener } from '../../deployment/config/endpoints.ts';
import { type Reason, refusal } from '../../util/errors.ts';
import { isOversizeNumber, valueAt } from '../../util/json.ts';
import { BadAnswer, jsonOf, whyNoAnswer } from '../../util/response.ts';
import type { CallContext } from '../context.ts';
import { waitFor } from '../stopwatch.ts';
import { askEndpoint, callFor } from './ask.ts';

const MAX_ANSWER_KIB = 64;
const MAX_TEXT_LENGTH = 1024;

/** A token may bring a hint only if all the actors of its chain are hosts of it. An agent can give its child any name. */
export function refuseAgentsHints({ engine, call, claims, chain }: CallContext): void {
  if (!call.authentication || call.isVouchedFor) return;
  for (const name of Object.keys(claims.hints)) {
    const source = engine.config.hints.get(name);
    const hosts = source && 'hosts' in source ? source.hosts : [];
    if (hosts.includes('*') || actorsOf(chain).every((actor) => hosts.includes(actor))) continue;
    const shown = JSON.stringify(name.slice(0, 64));
    throw refusal('ARGUMENTS_INVALID', `the hint ${shown} may come only from its hosts in the configuration`);
  }
}

/**
 * Completes the call's hints. Returns an objection for each declared one that a rule reads and that is still lacking,
 * since a rule which begins with `has(hints.risk)` would let the call pass without it.
 */
export async function gatherHints(ctx: CallContext): Promise<Reason[]> {
  const { engine, stopwatch } = ctx;
  const lacking = [...engine.config.hints].filter(([name]) => !Object.hasOwn(ctx.hints, name) && isRead(ctx, name));
  if (lacking.length === 0) return [];
  // The chain may be a cached one, and a scorer hears nothing of a call without authority.
  const hasAuthority =
    unauthorised(ctx.actor, ctx, engine.tenant.store.nowMs()).length === 0 &&
    (await waitFor(stopwatch, 'store', () => engine.authorities.inForce(ctx.claims.grant))) !== undefined;
  // Observe mode runs a call that is out of its grant's scope, and puts it to no rule.
  if (!hasAuthority && engine.config.observe) return [];

  const objections = lacking.map(async ([name, source]): Promise<Reason[]> => {
    const lacks = (why: string): Reason[] => [{ code: 'HINT_UNAVAILABLE', detail: `the hint "${name}" ${why}` }];
    if ('hosts' in source) return lacks('was not given by a host');
    if (!hasAuthority) return lacks('was not asked for');
    try {
      const hint = await waitFor(stopwatch, 'hints', () => score(ctx, name, source));
      ctx.hints = { ...ctx.hints, [name]: hint };
      return [];
    } catch (error) {
      return lacks(`could not be had: ${whyNoAnswer(error)}`);
    }
  });
  return (await Promise.all(objections)).flat();
}

/** Whether a rule that selects the call reads this hint, or all of them. */
function isRead({ policy, request, chain }: CallContext, name: string): boolean {
  if (!('rulesFor' in policy)) return false;
  return request.items.some(({ effects, resources }) =>
    effects.some((effect) =>
      policy
        .rulesFor(request.tool, effect.verbs)
        .rules.some(
          (rule) =>
            rule.reads.some(([variable, hint = name]) => variable === 'hints' && hint === name) &&
            selects(rule, actorIdsOf(chain), effect, resources),
        ),
    ),
  );
}

async function score(ctx: CallContext, name: string, scorer: Listener): Promise<string | number | boolean> {
  const data = { name, ...callFor(scorer, ctx) };
  const question = { key: `hints.${name}`, type: 'hint.requested', data, signal: ctx.call.options.signal } as const;
  const answer = await askEndpoint(ctx.engine.config, scorer, question, (response) => jsonOf(response, MAX_ANSWER_KIB));
  const given = valueAt(answer, [name]);
  // A model's score can have more digits than a double.
  const hint = isOversizeNumber(given) ? Number(given.toString()) : given;
  if (typeof hint === 'boolean' || (typeof hint === 'number' && Number.isFinite(hint))) return hint;
  if (typeof hint === 'string' && hint.length <= MAX_TEXT_LENGTH) return hint;
  throw new BadAnswer(`the answer has no "${name}" that is a number, a boolean or short text`);
}
