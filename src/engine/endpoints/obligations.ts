/** The obligations that the configuration gives a URL. The engine meets these itself, whoever sends the call. */
import type { Listener } from '../../deployment/config/endpoints.ts';
import type { Reason } from '../../util/errors.ts';
import { BadAnswer, whyNoAnswer } from '../../util/response.ts';
import type { CallContext } from '../context.ts';
import { cancelled, unsupported } from '../send.ts';
import { waitFor } from '../stopwatch.ts';
import { askEndpoint, callFor } from './ask.ts';

function endpointOf({ engine }: CallContext, name: string): Listener | undefined {
  const configured = engine.config.obligations.get(name);
  return configured === 'host' ? undefined : configured;
}

/** Whether the code that sends the call has a handler for it. */
export const senderMeets = ({ engine, call }: CallContext, name: string): boolean =>
  call.remote?.obligations.includes(name) ?? engine.obligations.has(name);

/** The decision's obligations that nothing would meet. */
export const unmeetable = (ctx: CallContext): Reason[] =>
  ctx.verdict.decision.obligations
    .filter((name) => ctx.call.isOnlyAsked || !(senderMeets(ctx, name) || endpointOf(ctx, name)))
    .map(unsupported);

/** Calls each URL in turn, for a call that has its reservation. Returns why it may not leave. */
export async function meetConfigured(ctx: CallContext): Promise<Reason[]> {
  const { engine, call, verdict, stopwatch } = ctx;
  for (const name of verdict.decision.obligations) {
    const endpoint = endpointOf(ctx, name);
    if (!endpoint) continue;
    const data = { name, ...callFor(endpoint, ctx) };
    const question = { key: `obligations.${name}`, type: 'obligation.due', data, signal: call.options.signal } as const;
    try {
      await waitFor(stopwatch, 'obligations', () => askEndpoint(engine.config, endpoint, question, requireSuccess));
    } catch (error) {
      if (ctx.isCancelled) return [cancelled];
      return [{ code: 'OBLIGATION_FAILED', detail: `the obligation "${name}" was not met: ${whyNoAnswer(error)}` }];
    }
  }
  return [];
}

async function requireSuccess({ ok, status, body }: Response): Promise<void> {
  await body?.cancel();
  if (!ok) throw new BadAnswer(`the service answered with status ${status}`);
}
