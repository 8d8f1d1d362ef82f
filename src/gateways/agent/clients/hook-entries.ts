/** What the clients' settings hold so that they call Procura. It names no path, so that it can be committed. */
import { type Json, type JsonObject, listOr, objectOr } from '../../../util/json.ts';
import type { ClientName } from '../client.ts';

/** A client lets a call run when its hook is late, so the hook gives up well before the client does. */
export const WAIT = '4m';
export const TIMEOUT_S = 300;
const REPORT_TIMEOUT_S = 30;

/** Clients block on the status 2 alone, and a shell that does not find `procura` ends with 127. */
const deciding = (client: ClientName) => ({
  type: 'command',
  command: `procura hook ${client} --wait ${WAIT} || exit 2`,
});
const reporting = (client: ClientName, timeout: number) => ({
  type: 'command',
  command: `procura hook ${client}`,
  timeout,
});

/** The handler for each event. */
export const HANDLERS = {
  claude: {
    PreToolUse: { ...deciding('claude'), timeout: TIMEOUT_S, onFailure: 'block' },
    PostToolUse: reporting('claude', REPORT_TIMEOUT_S),
    PostToolUseFailure: reporting('claude', REPORT_TIMEOUT_S),
    SessionEnd: reporting('claude', REPORT_TIMEOUT_S),
  },
  codex: {
    PreToolUse: { ...deciding('codex'), timeout: TIMEOUT_S, onFailure: 'block' },
    PostToolUse: reporting('codex', REPORT_TIMEOUT_S),
    // Codex allows no longer.
    SessionEnd: reporting('codex', 3),
  },
  gemini: {
    BeforeTool: { ...deciding('gemini'), timeout: TIMEOUT_S * 1000 },
    AfterTool: reporting('gemini', REPORT_TIMEOUT_S * 1000),
    SessionEnd: reporting('gemini', REPORT_TIMEOUT_S * 1000),
  },
} satisfies Record<string, Record<string, JsonObject>>;

export type Handlers = Readonly<Record<string, JsonObject>>;

export const isOurs = (handler: Json | undefined): boolean =>
  /^procura hook (claude|codex|gemini)\b/.test(String(objectOr(handler).command));

/** A client's `hooks` with ours among them. A group without a matcher is called for every tool. */
export function withHandlers(hooks: Json | undefined, handlers: Handlers): JsonObject {
  const others = (event: string) =>
    listOr(objectOr(hooks)[event]).filter((group) => !listOr(objectOr(group).hooks).every(isOurs));
  const ours = Object.entries(handlers).map(([event, handler]) => [event, [...others(event), { hooks: [handler] }]]);
  return { ...objectOr(hooks), ...Object.fromEntries(ours) };
}
