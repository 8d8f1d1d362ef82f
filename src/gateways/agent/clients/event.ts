/** The frame of a hook's event, which the clients share. */
import { isAbsolute } from 'node:path';
import { digest, isObject, type Json, type JsonObject, objectOr, stringify } from '../../../util/json.ts';
import type { Answer, HookEvent, Surroundings } from '../client.ts';
import { type Call, Fields, type Tools, type Use } from './calls.ts';

export interface Dialect {
  /** The names of its events before and after a call. */
  readonly before: string;
  readonly after: string;
  readonly tools: Tools;
  /** For a tool that is not in `tools`. */
  unlisted(use: Use): Call;
  readonly canPrompt?: (event: JsonObject) => boolean;
  /** What the client may add to a tool's input between the two events. */
  readonly unstable?: readonly string[];
}

/** A tool's event under the name that another client gives it must not go by as one of no concern. */
const BEFORE_A_CALL = /^(pre_?tool_?use|before_?tool|tool\.execute\.before)$/i;

function idOf(event: Fields, { unstable = [] }: Dialect): string {
  const input = Object.entries(objectOr(event.all.tool_input)).filter(([key]) => !unstable.includes(key));
  return event.optional('tool_use_id') ?? digest([event.all.tool_name, Object.fromEntries(input)]);
}

export function readEvent(given: JsonObject, where: Surroundings, dialect: Dialect): HookEvent {
  const event = new Fields(given, 'the event');
  const kind = event.word('hook_event_name');
  const agent = event.optional('agent_id');
  const frame = {
    run: event.optional('session_id') ?? 'unnamed',
    subagent: agent === undefined ? undefined : { id: agent, type: event.optional('agent_type') ?? 'default' },
  };
  if (kind === dialect.after || kind === `${dialect.after}Failure`) {
    const response = objectOr(given.tool_response);
    const hasFailed = kind !== dialect.after || isObject(response.error) || response.isError === true;
    return {
      ...frame,
      kind: 'after',
      id: idOf(event, dialect),
      hasFailed,
      result: kind === dialect.after ? given.tool_response : undefined,
    };
  }
  if (kind !== dialect.before) {
    const isOfCall = BEFORE_A_CALL.test(kind) || ('tool_name' in given && !/^Permission/.test(kind));
    if (isOfCall) throw event.wrong('hook_event_name', `must be ${dialect.before} or ${dialect.after}`);
    return { ...frame, kind: kind === 'SessionEnd' ? 'end' : 'other' };
  }
  const name = event.word('tool_name');
  const cwd = event.optional('cwd') ?? where.root;
  if (!isAbsolute(cwd)) throw event.wrong('cwd', 'must be a full path');
  const use = { name, input: new Fields(given.tool_input, `the input of ${name}`), event, cwd, where };
  const translate = Object.hasOwn(dialect.tools, name) ? dialect.tools[name] : undefined;
  const call = translate ? translate(use) : dialect.unlisted(use);
  return { ...frame, kind: 'before', id: idOf(event, dialect), call, canPrompt: dialect.canPrompt?.(given) ?? false };
}

/** The answer of Claude Code's hooks, which Codex takes too. */
export const permissionDecision = (decision: 'ask' | 'deny', reason: string): string =>
  JSON.stringify({
    hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: decision, permissionDecisionReason: reason },
  });

/** For a client that has no prompt which stops a call. */
export const plainDecision = (answer: Answer): string =>
  answer.kind === 'pass' ? '' : JSON.stringify({ decision: 'deny', reason: answer.message });

/** For a client that shows its model the reason of a block in place of the tool's result. */
export const blockedWith = (result: Json): string =>
  JSON.stringify({ decision: 'block', reason: typeof result === 'string' ? result : stringify(result) });
