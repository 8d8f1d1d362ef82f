/** LangChain and LangGraph. A tool pauses its graph with `interrupt`, and a resume runs the tool's node from the top. */
import type { CallbackManagerForToolRun } from '@langchain/core/callbacks/manager';
import { type BaseMessage, ToolMessage } from '@langchain/core/messages';
import type { StructuredToolInterface, ToolRunnableConfig } from '@langchain/core/tools';
import { type ExecutionInfo, interrupt, isGraphInterrupt } from '@langchain/langgraph';
import type { Dispatch } from '../../engine/call.ts';
import { type Enforcer, guardedCall, type Options, type PendingApproval, unguardable } from './guarded-call.ts';
import { requireGuardable } from './versions.ts';

export type { GuardOptions, Keyed, PendingApproval } from './guarded-call.ts';

type Config = ToolRunnableConfig & { state?: { messages?: BaseMessage[] }; executionInfo?: ExecutionInfo };

/** `_call` is what each kind of tool implements. It is given the arguments as the tool's schema has parsed them. */
interface Callable {
  name: string;
  responseFormat?: string;
  _call(input: unknown, manager?: CallbackManagerForToolRun, config?: Config): Promise<unknown>;
}

/** The same tools, behind Procura. A function for `options` is given the call's config, with the run's `context`. */
export function guardTools<const Tools extends readonly StructuredToolInterface[]>(
  procura: Enforcer,
  tools: Tools,
  options: Options<ToolRunnableConfig>,
): { -readonly [Index in keyof Tools]: Tools[Index] } {
  requireGuardable('@langchain/core', '@langchain/langgraph');
  return tools.map((tool) => guardTool(procura, tool as unknown as Callable, options)) as never;
}

function guardTool(procura: Enforcer, tool: Callable, options: Options<ToolRunnableConfig>): Callable {
  const { name } = tool;
  if (typeof tool._call !== 'function') throw unguardable(name, 'it is not a StructuredTool, such as tool() makes');

  async function _call(input: unknown, manager?: CallbackManagerForToolRun, config: Config = {}) {
    const id = config.toolCall?.id;
    // A tool without an object schema is given its text alone, or nothing.
    const isText = typeof input === 'string' || input === undefined;
    const guarded = await guardedCall(procura, options, config, {
      name,
      args: isText ? { input } : input,
      id,
      ...placeOf(id, config),
      signal: config.signal,
    });
    const execute = async (args: { input?: unknown }, { signal, progress, idempotencyKey }: Dispatch) => {
      const own = { ...config, signal, idempotencyKey };
      const result = await tool._call(isText ? args.input : args, manager, own);
      if (!isGenerator(result)) return result;
      // A tool that streams does its work as it is read, so it is read here.
      for (let part = await result.next(); ; part = await result.next()) {
        if (part.done) return part.value;
        progress();
        await manager?.handleToolEvent(part.value);
      }
    };
    const outcome = await guarded.run((args, dispatch) => execute(args, dispatch).catch(rethrowWithCode));
    if (outcome.status === 'done') return outcome.value;
    if (outcome.status === 'failed') throw outcome.error;
    if (outcome.status === 'approval_required') pause(guarded.pendingOf(outcome));
    if (id === undefined) throw new Error(outcome.message, { cause: outcome });
    // Thrown, it would reach the model with "Please fix your mistakes", which invites another try.
    const message = new ToolMessage({ status: 'error', content: outcome.message, name, tool_call_id: id });
    return tool.responseFormat === 'content_and_artifact' ? [message, undefined] : message;
  }

  return Object.assign(Object.create(Object.getPrototypeOf(tool)), tool, { _call });
}

/** The calls without an id in each pass through a node. A resume or a retry is a new pass, with a new `executionInfo`. */
const passes = new WeakMap<ExecutionInfo, Map<string, number>>();

/** A model's call is placed in its thread. One without an id, as a node's own code makes, is placed in that node's task. */
function placeOf(id: string | undefined, { configurable, state, executionInfo }: Config) {
  if (id === undefined && executionInfo) {
    const made = passes.get(executionInfo) ?? new Map<string, number>();
    passes.set(executionInfo, made);
    return { place: [executionInfo.taskId], made };
  }
  const earlier = state?.messages?.filter?.((each) => ToolMessage.isInstance(each) && each.tool_call_id === id);
  return { place: [configurable?.thread_id, earlier?.length ?? 0] };
}

/** Gives a pause from inside the tool a code, so that a declaration's `errors` can say that it had no effect. */
function rethrowWithCode(error: unknown): never {
  throw isGraphInterrupt(error) ? Object.assign(error, { code: 'GraphInterrupt' }) : error;
}

/** Returns only where nothing can pause: outside a graph, or in one without a checkpointer. */
function pause(pending: PendingApproval): void {
  try {
    // Each turn passes over one earlier resume. None of them counts, since Procura has just said that the call still waits.
    while (true) interrupt(pending);
  } catch (error) {
    if (isGraphInterrupt(error)) throw error;
  }
}

const isGenerator = (value: unknown): value is AsyncGenerator =>
  typeof (value as AsyncGenerator | undefined)?.next === 'function' && Symbol.asyncIterator in (value as object);
