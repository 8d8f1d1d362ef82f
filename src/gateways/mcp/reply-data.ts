import type { Reply } from '../../engine/reply.ts';
import { type Json, type JsonObject, listOr, objectOr, parseJson, valueAt } from '../../util/json.ts';
import { type Message, objectAt } from './jsonrpc.ts';

const MAX_NESTING = 64;

/** What a tool's result says as JSON: its structured content, or else its first text. */
function dataOfResult(result: JsonObject | undefined): Json | undefined {
  if (result?.structuredContent !== undefined) return result.structuredContent;
  const text = valueAt(listOr(result?.content)[0], ['text']);
  try {
    return typeof text === 'string' ? parseJson(text, MAX_NESTING) : undefined;
  } catch {
    return undefined;
  }
}

/** A task's status may carry its result. */
export function withData(reply: Reply<Message | undefined>): Reply<Message | undefined> {
  if (reply.ended !== 'succeeded' && reply.ended !== 'error_reply') return reply;
  const { result, params } =
    (reply.ended === 'succeeded' ? reply.value : (reply.error as Message | undefined))?.value ?? {};
  const said = objectOr(result ?? params);
  return { ...reply, data: dataOfResult(objectAt(said, 'result') ?? said) };
}
