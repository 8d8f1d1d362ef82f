/** Takes a coding agent's events to the engine, and brings back its answers. One host serves one project. */

import { homedir } from 'node:os';
import type { ToolRequest } from '../../core/request/request.ts';
import { AGENT_SERVICE, type AgentTool, CODING_ACTOR } from '../../deployment/config/coding-agent.ts';
import { findTool, type Service } from '../../deployment/config/config.ts';
import { consoleUrl } from '../../deployment/config/origin.ts';
import { Approvals } from '../../engine/admin/approvals.ts';
import { codingGrant, type Subagent, subagentGrant } from '../../engine/admin/coding-grants.ts';
import type { AgentCall, Call } from '../../engine/call.ts';
import type { Engine } from '../../engine/engine.ts';
import { type Admission, admitHooked, closePrompted, recordRun, settleHooked } from '../../engine/entries/hooked.ts';
import { type Pending, waitForApproval } from '../../engine/entries/wait.ts';
import { Masking } from '../../engine/masking.ts';
import { reasonsFor } from '../../engine/refusal.ts';
import { onlyReads } from '../../resolve/file.ts';
import { pathOfSegments, realPath } from '../../resolve/paths.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { isObject, type Json, type JsonObject, stringify } from '../../util/json.ts';
import { isName } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { noteCaller } from './caller.ts';
import type { Peer } from './channel.ts';
import type { Answer, BuiltInCall, Client, ClientName, HookEvent } from './client.ts';
import { CLIENTS } from './clients/index.ts';
import { deadlineOf, MAX_EVENT_BYTES } from './hook.ts';
import { listenerAt } from './listeners.ts';
import { type OpenCall, RunMemory } from './memory.ts';
import { type Inbox, Notifier } from './notifier.ts';
import type { Opened } from './opened.ts';
import type { Opening } from './relay.ts';

const PASS: Answer = { kind: 'pass' };
/** More files than this in one call are not looked at one by one, and count as somebody else's. */
const MAX_OWNED_A_CALL = 32;

/** What a sandbox adds to a host. */
export interface Confinement {
  /** One id for all that happens in it, whatever its events claim. */
  readonly run: string;
  readonly isHeadless: boolean;
  /** The folders that stand in for the user's own. */
  readonly notes: readonly string[];
  hides(path: string): boolean;
  /** For the ports at which this process listens on its behalf. */
  listenerAt(port: number): 'procura' | 'agent' | undefined;
  /** Whether the call needs something that the sandbox keeps closed. Only an answer given outside opens that. */
  isClosedTo(request: ToolRequest): boolean;
  /** Opens what an allowed call needs. A text says that the call was carried out outside, and what came of it. */
  open(request: ToolRequest, call: { id: string; grant: string; withinMs: number }): Promise<string | undefined>;
  /** The call has ended, so what was opened for it closes. */
  shut(id: string): void;
  toTerminal(text: string): void;
}

export interface HostOptions {
  readonly opened: Opened;
  readonly inbox: Inbox;
  readonly sandbox?: Confinement | undefined;
}

/** How a call waits for a person. */
interface Waiting {
  readonly forMs: number;
  isOver(): boolean;
  toTerminal(text: string): void;
}

type Before = Extract<HookEvent, { kind: 'before' }>;

export class Host {
  readonly opened: Opened;
  readonly #inbox: Inbox;
  readonly #sandbox: Confinement | undefined;
  readonly #notifier: Notifier;
  #gatewayWatch: NodeJS.Timeout | undefined;

  constructor({ opened, inbox, sandbox }: HostOptions) {
    this.opened = opened;
    this.#inbox = inbox;
    this.#sandbox = sandbox;
    this.#notifier = new Notifier(inbox);
  }

  get isAwaited(): boolean {
    return this.#notifier.isAwaited;
  }

  /** Whatever goes wrong, the client is told to deny. */
  async hook({ client: name, waitMs, env }: Extract<Opening, { kind: 'hook' }>, peer: Peer): Promise<void> {
    const client = CLIENTS[name as ClientName] as Client;
    const text = await peer.line(MAX_EVENT_BYTES);
    peer.socket.resume();
    const toTerminal = (terminal: string) =>
      this.#sandbox ? this.#sandbox.toTerminal(terminal) : void peer.send({ terminal });
    const waiting = { forMs: waitMs, isOver: () => peer.hasHungUp, toTerminal };
    try {
      const out = await this.opened.use(async (engine) => {
        const given: unknown = JSON.parse(text ?? '');
        if (!isObject(given)) throw new Error('the event is not a JSON object');
        const where = { root: engine.config.folder, home: homedir(), env: this.#sandbox ? process.env : env };
        const event = client.read(given, where);
        const notes = this.#sandbox?.notes ?? client.notes(where).map((folder) => realPath(folder));
        const run = this.#sandbox?.run ?? event.run;
        if (!isName(run)) throw refusal('ARGUMENTS_INVALID', 'the event names no session');
        if (event.kind === 'before' && !this.#sandbox) await startOnce(engine, run, client.name);
        if (event.kind !== 'after') return client.write(await this.#answer(engine, notes, { ...event, run }, waiting));
        const call = await this.#finish(engine, run, event.id, event.hasFailed ? 'error_reply' : 'succeeded');
        const hidden = event.result === undefined ? undefined : await maskedResult(engine, event.result, run, call);
        return hidden === undefined ? '' : client.replace(hidden);
      });
      peer.exit(0, { out });
    } catch (error) {
      peer.exit(2, { err: `Procura could not decide this call, so it must not run: ${messageOf(error)}\n` });
    }
  }

  async #answer(engine: Engine, notes: readonly string[], event: HookEvent, waiting: Waiting): Promise<Answer> {
    if (event.kind === 'end') await this.endRun(engine, event.run);
    if (event.kind !== 'before') return PASS;
    const { call, run, subagent } = event;
    if ('tool' in call) return this.#decide(engine, notes, { ...event, call }, waiting);
    noteCaller(engine.config, call.service, call.args, { grant: await grantOf(engine, run, subagent), run });
    this.watchGateways(waiting.toTerminal);
    return PASS;
  }

  async #decide(
    engine: Engine,
    notes: readonly string[],
    event: Before & { call: BuiltInCall },
    waiting: Waiting,
  ): Promise<Answer> {
    const { id, run, subagent, canPrompt } = event;
    const sandbox = this.#sandbox;
    const startedAtMs = Date.now();
    const agent = { run, notes, isAgentsWork: new RunMemory(engine.config, run).isAgentsWork };
    const call = await this.callOf(engine, event.call.tool, event.call.args, agent, subagent);
    const isForClient = (admission: Admission) =>
      canPrompt &&
      admission.isForAnyone &&
      !sandbox?.isHeadless &&
      !sandbox?.isClosedTo(admission.request as ToolRequest);
    const admission = await this.admit(engine, call, waiting, isForClient);
    const { outcome, request } = admission;
    const isPrompt = outcome.status === 'approval_required' && isForClient(admission);
    if (outcome.status !== 'done' && !isPrompt) return { kind: 'deny', message: `Procura: ${outcome.message}` };

    const [writes, shared] = writtenBy(engine, request as ToolRequest, call.agent);
    const handle = outcome.status === 'done' ? outcome.value : undefined;
    new RunMemory(engine.config, run).begin(
      {
        id,
        decisionId: outcome.decisionId,
        tool: call.action,
        grant: call.options.grant,
        sinceMs: Date.now(),
        handle,
        approvalId: isPrompt ? outcome.approvalId : undefined,
        writes,
      },
      shared,
    );
    if (isPrompt) return { kind: 'ask', message: promptOf(admission, outcome) };

    const withinMs = startedAtMs + deadlineOf(waiting.forMs) - 2 * SECOND_MS - Date.now();
    const result = await sandbox?.open(request as ToolRequest, { id, grant: call.options.grant, withinMs });
    if (result === undefined) return PASS;
    const ended = await this.#finish(engine, run, id, 'succeeded');
    return {
      kind: 'deny',
      message: `This is not a failure. The sandbox keeps that from you, so Procura has carried out the approved call itself. Do not repeat it.\n${(await maskedResult(engine, result, run, ended)) ?? result}`,
    };
  }

  /** A call under the agent's grant. If it has none, the call is refused for that, and recorded. */
  async callOf(
    engine: Engine,
    name: AgentTool,
    args: JsonObject,
    given: AgentCall,
    subagent?: Subagent,
  ): Promise<Call> {
    const action = `${AGENT_SERVICE}/${name}`;
    const sandbox = this.#sandbox;
    const agent: AgentCall = {
      ...given,
      hides: sandbox && ((path) => sandbox.hides(path)),
      listenerAt: (port) => sandbox?.listenerAt(port) ?? listenerAt(engine.config, port),
    };
    const call = { action, tool: findTool(engine.config, action), args, agent };
    try {
      const grant = await grantOf(engine, given.run, subagent);
      const actors = [CODING_ACTOR, ...(subagent ? [(await engine.tenant.grant(grant)).statement.actor.id] : [])];
      return { ...call, agent: { ...agent, actors }, options: { grant } };
    } catch (fault) {
      return { ...call, fault, options: { grant: '' } };
    }
  }

  /** Decides a call. If it needs an approval that the client will not ask for, this tells the person and waits. */
  async admit(engine: Engine, call: Call, waiting: Waiting, isForClient = (_: Admission) => false): Promise<Admission> {
    let admission = await admitHooked(engine, call);
    const { outcome: pending } = admission;
    if (pending.status !== 'approval_required' || isForClient(admission)) return admission;
    const told = this.#notifier.tell(engine.tenant, pending.approvalId, waiting.toTerminal);
    const agent = call.agent && { ...call.agent, askedIn: pending.decisionId };
    const last = await waitForApproval(engine, pending, waiting, async () => {
      admission = await admitHooked(engine, { ...call, agent });
      return admission.outcome;
    });
    await told;
    if (last.status !== 'approval_required') return admission;
    // The console may have started since, and on another port.
    const url = consoleUrl(engine.config, `approvals/${last.approvalId}`);
    return { ...admission, outcome: { ...last, message: last.message.replace(last.approvalUrl, url) } };
  }

  async #finish(
    engine: Engine,
    run: string,
    id: string,
    ended: Parameters<typeof settleHooked>[2],
  ): Promise<OpenCall | undefined> {
    const call = new RunMemory(engine.config, run).end(id, ended !== 'lost');
    this.#sandbox?.shut(id);
    if (call?.handle) await settleHooked(engine, call.handle, ended);
    if (call?.approvalId) await closePrompted(engine, call.approvalId, ended !== 'lost');
    return call;
  }

  /** Closes the calls whose end the client never reported. */
  async endRun(engine: Engine, run: string): Promise<void> {
    for (const id of new RunMemory(engine.config, run).openIds) await this.#finish(engine, run, id, 'lost');
  }

  /** An MCP gateway is a process of its own, so the host learns from the inbox that one of them waits. */
  watchGateways(toTerminal: (text: string) => void): void {
    const sinceMs = Date.now() - SECOND_MS;
    const look = async ({ tenant }: Engine) => {
      for (const { approvalId, tool, createdAt } of await new Approvals(tenant).list())
        if (!tool.startsWith(`${AGENT_SERVICE}/`) && Date.parse(createdAt) >= sinceMs)
          await this.#notifier.tell(tenant, approvalId, toTerminal);
    };
    // Whatever keeps it from looking refuses the gateway's calls too.
    this.#gatewayWatch ??= setInterval(() => void this.opened.use(look).catch(reasonsFor), SECOND_MS).unref();
  }

  async close(): Promise<void> {
    clearInterval(this.#gatewayWatch);
    await Promise.all([this.#inbox.close(), this.opened.close()]);
  }
}

/** With hooks alone, a run starts with the first call of a session. */
async function startOnce(engine: Engine, run: string, client: ClientName): Promise<void> {
  const memory = () => new RunMemory(engine.config, run);
  if (memory().hasStarted) return;
  memory().hasStarted = true;
  // Whatever keeps this from the log refuses the call too, and gives the reason.
  await recordRun(engine, { run, client }).catch(() => {
    memory().hasStarted = false;
  });
}

async function grantOf({ tenant }: Engine, run: string, subagent: Subagent | undefined): Promise<string> {
  const root = await codingGrant(tenant);
  return subagent ? subagentGrant(tenant, root, run, subagent) : root;
}

/** Undefined if it holds no secret. */
async function maskedResult(engine: Engine, result: Json, run: string, call?: OpenCall): Promise<Json | undefined> {
  const { chain } = await engine.authorities.read(call?.grant ?? (await codingGrant(engine.tenant)));
  const json = stringify(result);
  const subject = { tool: call?.tool, decisionId: call?.decisionId, run };
  const hidden = new Masking(engine, engine.config.services.get(AGENT_SERVICE) as Service, chain).json(json, subject);
  return hidden === json ? undefined : JSON.parse(hidden);
}

/** The files that a call writes: those that hold nobody else's work, and the rest. */
function writtenBy(
  { worksites }: Engine,
  { tool, items }: ToolRequest,
  agent: AgentCall | undefined,
): [own: string[], shared: string[]] {
  const writing = items
    .flatMap(({ effects }) => effects)
    .filter(({ verbs }) => !onlyReads(verbs) && !verbs.includes('delete'));
  const files = writing
    .flatMap(({ resources }) => resources)
    .flatMap(({ segments }) => (segments[0] === 'file:' ? pathOfSegments(segments) : []));
  const workspace = worksites.of(tool, agent?.actors).workspace(agent);
  const own = files.slice(0, MAX_OWNED_A_CALL).filter((file) => workspace.isRecoverable(file));
  return [own, files.filter((file) => !own.includes(file))];
}

function promptOf({ concerns, canStand }: Admission, { approvalId }: Pending): string {
  const always = canStand
    ? ` To allow it from now on, first run: procura approvals approve ${approvalId} --always`
    : '';
  return `Procura asks about this. ${[...new Set(concerns)].join(' ')}${always}`;
}
