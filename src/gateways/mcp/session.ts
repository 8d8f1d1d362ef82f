import type { LRUCache } from 'lru-cache';
import type { Authentication } from '../../core/grants/assurance.ts';
import type { Level } from '../../core/grants/ceiling.ts';
import type { ServerMemory } from '../../core/request/resolver.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { AssertedCall } from '../../deployment/outbound.ts';
import type { CallOptions } from '../../engine/call.ts';
import type { Engine } from '../../engine/engine.ts';
import type { WaitLimit } from '../../engine/entries/wait.ts';
import type { Outcome } from '../../engine/outcome.ts';
import { type Json, type JsonObject, stringify } from '../../util/json.ts';
import type { Catalogue } from './catalogue/catalogue.ts';
import { ErrorCode, encode, errorText, isStateless, type Message, type Request } from './jsonrpc.ts';
import type { Operations } from './operations.ts';
import { resultTelling, wordsOf } from './outcome.ts';
import type { Tasks } from './tasks.ts';
import type { Upstream } from './upstream/upstream.ts';

/** What a transport knows of a request besides its body. */
export interface Arrival {
  /** How the caller logged in, where requests have credentials. */
  readonly authentication?: Authentication | undefined;
  /** Says how the request's headers differ from the arguments that a tool's schema mirrors into them. */
  readonly mismatch?: ((schema: JsonObject | undefined) => string | undefined) | undefined;
  /** Set if a call that needs approval is to wait for it. */
  readonly waitLimit?: WaitLimit | undefined;
}

/** One request of the client's, and the way back to it. */
export interface Exchange extends Arrival {
  readonly request: Request;
  /** It repeats a call whose client was shown the link to its approval. */
  readonly hasSeenLink?: true;
  /** What the client said to that link. It is only recorded. */
  readonly answerToLink?: Json | undefined;
  /** The call that it has become, for the record of a mask. */
  readonly subject: { tool?: string; decisionId?: string; run?: string | undefined };
  /** Aborts if the client cancels. */
  readonly signal: AbortSignal;
  /** Sends a notification about the request. */
  notify(text: string): void;
  /** Sends its reply. Only the first counts, and none does after a cancellation. */
  answer(text: string): void;
}

/** What the parts of one gateway share. */
export interface Session {
  readonly engine: Engine;
  readonly service: Service;
  readonly caller: Pick<CallOptions, 'grant' | 'actor' | 'context' | 'purpose'> & {
    /** What a coding agent's hook has noted of the call with these arguments. */
    readonly noted?: (args: unknown) => { readonly grant: string; readonly run: string } | undefined;
  };
  readonly parties: Omit<AssertedCall, 'decisionId'>;
  /** The ids of the grant's chain, root first. */
  readonly path: readonly string[];
  /** No change to a grant can move it. */
  readonly ceiling: Level;
  readonly client: {
    /** What it said in its handshake. Without a session, each request says so itself. */
    takesUrls: boolean;
    /** The version that the handshake agreed on. */
    version?: Json | undefined;
    /** By the id of each link that it was last sent, the approval. */
    readonly links: LRUCache<string, { approvalId: string }>;
    /** The approvals whose links it was last shown. An agent that keeps trying must not keep interrupting a person. */
    readonly shown: LRUCache<string, true>;
    /** The ids of Procura's own requests to it. */
    readonly unanswered: Set<Json | undefined>;
    /** False for a large answer to a client that has stopped reading, once there is no room to keep it. */
    takes(answer: string): boolean;
    /** Sends a message that belongs to no open request. */
    send(text: string): void;
  };
  readonly upstream: Upstream;
  readonly catalogue: Catalogue;
  readonly memory: ServerMemory;
  readonly operations: Operations;
  readonly tasks: Tasks;
  /** Calls whose tools have asked for input, by what the repeat that brings it will look like. */
  readonly awaitingInput: Map<string, ((exchange: Exchange) => void)[]>;
  /** Passes on a notification from the server, unless the grant no longer covers it. */
  relay(message: Message, send: (text: string) => void): void;
}

/** Tells the client that Procura stopped or lost its request. */
export function outcomeText({ id, method, params }: Request, outcome: Outcome): string {
  const { text, meta } = wordsOf(outcome);
  // A client that asked for a task cannot take a tool result in its place.
  if (method !== 'tools/call' || params?.task !== undefined) return errorText(id, ErrorCode.Refused, text, meta);
  const resultType = isStateless(params) ? 'complete' : undefined;
  return encode({ id, result: { resultType, ...resultTelling(outcome) } });
}

export const idKey = (id: Json | undefined): string => stringify(id);

export const paramsOf = ({ request }: Exchange): JsonObject => request.params ?? {};
