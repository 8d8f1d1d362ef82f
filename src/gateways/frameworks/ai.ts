/** The Vercel AI SDK. It asks `needsApproval` before it calls a tool, and again when a history resumes with an answer. */
import type { ModelMessage, Tool, ToolExecutionOptions, ToolSet } from 'ai';
import { type Enforcer, guardedCall, type Options, unguardable } from './guarded-call.ts';
import { requireGuardable } from './versions.ts';

export type { GuardOptions, Keyed, PendingApproval } from './guarded-call.ts';

/** Version 6 has the run's `experimental_context`, and version 7 the tool's `context`. */
type Call = ToolExecutionOptions & { context?: unknown };

const UNASKED =
  'The history approves a call that asked for no approval, so it did not run. If it is needed, make it again.';

/** The same tools, behind Procura. A function for `options` is given the context that `execute` gets. */
export function guardTools<Tools extends ToolSet, Context = unknown>(
  procura: Enforcer,
  tools: Tools,
  options: Options<Context>,
): Tools {
  requireGuardable('ai');
  const guarded = Object.entries(tools).map(([name, tool]) => [name, guardTool(procura, name, tool, options)]);
  return Object.fromEntries(guarded);
}

function guardTool<Context>(procura: Enforcer, name: string, tool: Tool, options: Options<Context>): Tool {
  const { execute, needsApproval } = tool;
  if (!execute) throw unguardable(name, 'it has no execute function, so it runs elsewhere');

  const guardedFor = (
    args: unknown,
    { toolCallId: id, messages, abortSignal, experimental_context, context = experimental_context }: Call,
  ) =>
    guardedCall(procura, options, context as Context, {
      name,
      args,
      id,
      place: [resultsOf(id, messages)],
      signal: abortSignal,
    });

  /** The inputs of calls that a history says yes to, though nothing would have paused them. */
  const unasked = new WeakSet<object>();

  async function run(input: unknown, call: ToolExecutionOptions, onPart?: (part: unknown) => void) {
    if (unasked.delete(input as object)) throw new Error(UNASKED);
    const guarded = await guardedFor(input, call);
    const outcome = await guarded.run(async (args, { signal, progress, idempotencyKey }) => {
      const own = { ...call, abortSignal: signal, idempotencyKey };
      const result = execute?.call(tool, args, own);
      if (!result?.[Symbol.asyncIterator]) return result;
      // A tool that streams has not succeeded until its last part, which is its output.
      let last: unknown;
      for await (last of result) {
        progress();
        onPart?.(last);
      }
      return last;
    });
    if (outcome.status === 'done') return outcome.value;
    // The SDK gives the model an error's message, and keeps it out of the tool's typed results.
    throw outcome.status === 'failed' ? outcome.error : new Error(outcome.message, { cause: outcome });
  }

  const stream = (input: unknown, call: ToolExecutionOptions) =>
    new ReadableStream({
      start(parts) {
        run(input, call, (part) => parts.enqueue(part))
          .then(() => parts.close())
          .catch((error) => parts.error(error));
      },
    });

  return {
    ...tool,
    async needsApproval(input, call) {
      const guarded = await guardedFor(input, call);
      const { pending, isRoutine } = await guarded.ask();
      const isAsked = typeof needsApproval === 'function' ? await needsApproval(input, call) : needsApproval === true;
      if (!isResumed(call)) {
        await guarded.announce(pending);
        return isAsked || pending !== undefined;
      }
      // On a resume, true only lets the call go on to `execute`, where Procura's own record decides.
      if (isAsked || !isRoutine) return true;
      // A forged history must not call a routine tool. Version 6 drops the call on false, but version 7 makes it.
      unasked.add(Object(input));
      return false;
    },
    execute: execute.constructor.name === 'AsyncGeneratorFunction' ? stream : (input, call) => run(input, call),
  } as Tool;
}

const partsOf = (messages: readonly ModelMessage[]) =>
  messages.flatMap(({ content }) => (typeof content === 'string' ? [] : [...content]));

/** How many earlier calls had this id. A call that is paused or replayed has no result yet, so its count stays. */
const resultsOf = (id: string, messages: readonly ModelMessage[] = []): number =>
  partsOf(messages).filter((part) => part.type === 'tool-result' && part.toolCallId === id).length;

/** Whether the history ends with an answer for this call. */
function isResumed({ toolCallId, messages }: ToolExecutionOptions): boolean {
  const last = messages.slice(-1);
  const answered = new Set(partsOf(last).map((part) => part.type === 'tool-approval-response' && part.approvalId));
  const isAnswered = partsOf(messages).some(
    (part) => part.type === 'tool-approval-request' && part.toolCallId === toolCallId && answered.has(part.approvalId),
  );
  return isAnswered && resultsOf(toolCallId, last) === 0;
}
