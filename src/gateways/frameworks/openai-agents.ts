/** The OpenAI Agents SDK. It asks `needsApproval` before it calls a tool, and a resumed state goes straight to `invoke`. */
import type { FunctionTool, RunContext } from '@openai/agents-core';
import { type Enforcer, guardedCall, type Options, unguardable } from './guarded-call.ts';
import { requireGuardable } from './versions.ts';

export type { GuardOptions, Keyed, PendingApproval } from './guarded-call.ts';

// Before the import, which another version would fail with a message that explains nothing.
requireGuardable('@openai/agents-core');
// The SDK's entry point for runners. Only through it can arguments be checked after the tool's schema has parsed them.
const { prepareFunctionToolInput, setFunctionToolPreparedInput } = await import('@openai/agents-core/utils/internal');

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own way to say "any function tool"
type AnyTool = FunctionTool<any, any, any>;

/** What `tool()` returns in place of an error, unless it was given an `errorFunction`. */
const SWALLOWED = 'An error occurred while running the tool. Please try again.';

/** The same tools, behind Procura. A function for `options` is given the run's `RunContext`. */
export function guardTools<const Tools extends readonly { type: string; name: string }[], Context = unknown>(
  procura: Enforcer,
  tools: Tools,
  options: Options<RunContext<Context>>,
): { -readonly [Index in keyof Tools]: Tools[Index] } {
  return tools.map((tool) => guardTool(procura, tool as AnyTool, options)) as never;
}

function guardTool<Context>(procura: Enforcer, tool: AnyTool, options: Options<RunContext<Context>>): AnyTool {
  const { name } = tool;
  if (tool.type !== 'function') throw unguardable(name, 'it is not a function tool');
  const prepare = (input: string) => {
    const prepared = prepareFunctionToolInput(tool, input);
    if (prepared) return prepared;
    throw unguardable(name, 'it was not made by tool() of the @openai/agents-core that Procura imports');
  };
  prepare('');
  // Only what `asTool` returns has this method.
  const isAgent = 'on' in tool;

  const needsApproval: AnyTool['needsApproval'] = async (run, input, id) => {
    const { result } = prepare(JSON.stringify(input));
    if (!result.success) return false;
    const guarded = await guardedCall(procura, options, run as RunContext<Context>, { name, args: result.value, id });
    const { pending } = await guarded.ask();
    await guarded.announce(pending);
    return (await tool.needsApproval(run, result.value, id)) || pending !== undefined;
  };

  const invoke: AnyTool['invoke'] = async (run, input, details) => {
    const prepared = prepare(input);
    /** The tool takes a prepared result in place of parsing again, and on a failure it only reports it. */
    const call = (result: typeof prepared.result, signal = details?.signal, idempotencyKey?: string) => {
      // The runner keeps its own entries there, some of them not enumerable.
      const own = Object.create(Object.prototype, {
        ...Object.getOwnPropertyDescriptors(details ?? {}),
        signal: { value: signal, enumerable: true },
        idempotencyKey: { value: idempotencyKey, enumerable: true },
      });
      setFunctionToolPreparedInput(own, { ...prepared, result });
      return tool.invoke(run, input, own);
    };
    if (!prepared.result.success) return call(prepared.result);

    const id = details?.toolCall?.callId;
    const guarded = await guardedCall(procura, options, run, {
      name,
      args: prepared.result.value,
      id,
      // A paused sub-agent is entered again under the same id. Each state that it resumes from is a call of its own.
      ...(isAgent && details?.resumeState && { place: [details.resumeState] }),
      signal: details?.signal,
    });
    const outcome = await guarded.run(async (value, { signal, idempotencyKey }) => {
      const output = await call({ success: true, value }, signal, idempotencyKey);
      // Taken for success, a lost reply would leave no hold, and the model would be told to try again.
      if (output === SWALLOWED) throw SWALLOWED;
      return output;
    });
    if (outcome.status === 'done') return outcome.value;
    if (outcome.status === 'failed') {
      if (outcome.error === SWALLOWED) return SWALLOWED;
      throw outcome.error;
    }
    if (!tool.outputSchema) return outcome.message;
    // Text would break the output schema. The SDK treats its own refusals in the same way.
    const error = new Error(outcome.message, { cause: outcome });
    if (!tool.errorFunction) throw error;
    return tool.errorFunction(run, error, details);
  };

  return { ...tool, needsApproval, invoke };
}
