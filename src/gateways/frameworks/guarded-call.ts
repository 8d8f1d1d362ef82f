/** What the adapters share. They translate between a framework and `guard`, and decide nothing. */

import { freeze } from '../../core/request/freeze.ts';
import type { CallOptions, Dispatch } from '../../engine/call.ts';
import type { Asked } from '../../engine/entries/questions.ts';
import type { Outcome } from '../../engine/outcome.ts';
import type { Procura } from '../../engine/procura.ts';
import { refusal } from '../../util/errors.ts';
import { digest } from '../../util/json.ts';
import { SIZE } from '../client/compare.ts';
import type { Connection } from '../client/connect.ts';

/** A call that waits for a person. */
export interface PendingApproval {
  approvalId: string;
  /** Its page in the console. */
  approvalUrl: string;
  /** `service/tool`. */
  tool: string;
  /** The framework's id of the tool call. */
  callId: string | undefined;
}

/** What a guarded tool finds in its last argument, beside the framework's own fields. */
export interface Keyed {
  /** The key that a hold would show. Give it to a service that takes one. */
  idempotencyKey?: string;
}

export interface GuardOptions extends Omit<CallOptions, 'grant' | 'nonce' | 'signal'> {
  /** The service of the configuration that declares the tools, under the names that they have in the framework. */
  service: string;
  /** Required, except on a connection whose token names it. */
  grant?: string | undefined;
  /** Is told each time that a call is found to wait for a person. */
  onApproval?: ((pending: PendingApproval) => unknown) | undefined;
}

/** The options, or a function that gives them for each call from what the framework knows of the run. */
export type Options<Run> = GuardOptions | ((run: Run) => GuardOptions | Promise<GuardOptions>);

/** From `open` or `connect`. */
export type Enforcer = Procura | Connection;

/** A tool call as a framework presents it. */
interface ToolCall {
  readonly name: string;
  readonly args: unknown;
  readonly id: string | undefined;
  /** What tells this call from others that the model gave the same id. It must be the same when the step is replayed. */
  readonly place?: readonly unknown[];
  /** For a call that the host's code makes, with no id: how often each was made so far, in this pass through `place`. */
  readonly made?: Map<string, number> | undefined;
  /** In place of the one that is derived from the id. */
  readonly nonce?: string | undefined;
  readonly purpose?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** One tool call of one run, with the options that the host gives for that run. */
export async function guardedCall<Run>(procura: Enforcer, options: Options<Run>, run: Run, call: ToolCall) {
  const given = typeof options === 'function' ? await options(run) : options;
  const { service, grant, actor, purpose = call.purpose, context, hints, onApproval } = given;
  const tool = `${service}/${call.name}`;
  const nonce = call.nonce ?? nonceOf(call, [tool, actor, context]);
  const claims = { grant: grant as string, actor, purpose, context, hints, nonce, signal: call.signal };

  function pendingOf({ approvalId, approvalUrl }: Outcome & { status: 'approval_required' }): PendingApproval {
    return { approvalId, approvalUrl, tool, callId: call.id };
  }

  async function announce(outcome: Outcome | undefined): Promise<void> {
    if (outcome?.status === 'approval_required') await onApproval?.(pendingOf(outcome));
  }

  return {
    pendingOf,
    announce,
    /** Requests the call's approval, if it needs one, and runs nothing. */
    ask: (): Promise<Asked> => procura.ask(tool, call.args, claims),
    /** `handler` gets a copy of the checked arguments, since a tool that was written without Procura may change them. */
    async run<Value>(handler: (args: never, dispatch: Dispatch) => Value): Promise<Outcome<Awaited<Value>>> {
      let returned: { value: Awaited<Value> } | undefined;
      const guarded = procura.guard(tool, async (args, dispatch) => {
        returned = { value: await handler(structuredClone(args) as never, dispatch) };
        return returned.value;
      });
      const outcome = await guarded(call.args, claims);
      await announce(outcome);
      // A declaration can read a failure from what a tool returns. That is still the tool's answer, and nothing to throw.
      return outcome.status === 'failed' && returned ? { ...outcome, status: 'done', ...returned } : outcome;
    },
  };
}

/**
 * Some models number their calls from zero in every turn, so the id alone would make a new call a duplicate.
 * The grant is left out: a host may delegate a new one before it replays a step.
 */
function nonceOf({ id, place, made, args }: ToolCall, scope: readonly unknown[]): string | undefined {
  if (id !== undefined) return digestWith(args, [id, place, scope]);
  if (!made) return undefined;
  // Only equal calls are counted together, so a replay may make the others in any order.
  const call = digestWith(args, [place, scope]);
  const count = (made.get(call) ?? 0) + 1;
  made.set(call, count);
  return digest([call, count]);
}

function digestWith(args: unknown, parts: readonly unknown[]): string {
  try {
    return digest([...parts, freeze(args ?? {}, SIZE)]);
  } catch {
    // These arguments are about to be refused, and the refusal says why.
    return digest(parts);
  }
}

/** A tool that was passed through unguarded would look guarded, so it stops the set-up. */
export const unguardable = (name: string, why: string) =>
  refusal('CONFIGURATION_INVALID', `the tool ${name} cannot be guarded: ${why}`);
