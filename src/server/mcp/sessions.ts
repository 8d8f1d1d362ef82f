/**
 * A session's id holds its handshake, so that any replica can carry the session on. It is signed for one caller,
 * and gives no authority: each request still needs that caller's token.
 */

import { randomBytes } from 'node:crypto';
import type { Tenant } from '../../deployment/tenant.ts';
import { objectAt } from '../../gateways/mcp/jsonrpc.ts';
import { mark } from '../../ledger/identity/credentials.ts';
import { isSameSecret } from '../../util/crypto.ts';
import { type JsonObject, parseJson, stringify } from '../../util/json.ts';
import { DAY_MS } from '../../util/time.ts';

/** The end of a session is remembered for this long after its start, so only until then can it move. */
const MOVES_FOR_MS = 30 * DAY_MS;
/** The id travels in a header, of which proxies allow 4 KiB or more. */
const MAX_HANDSHAKE_BYTES = 1536;

export interface SessionId {
  readonly id: string;
  /** Its tenant, service, grant, context and purpose. */
  readonly owner: string;
  readonly nonce: string;
  readonly untilMs: number;
  /** Undefined if the session cannot move: it is too old, or its handshake too large. */
  readonly handshake?: JsonObject | undefined;
}

const signed = ({ keys, config }: Tenant, owner: string, body: string): string =>
  `${body}.${keys.conceal('', stringify(['mcp session', config.tenant, owner, body])).slice(-64)}`;

export function newSessionId(tenant: Tenant, owner: string, params: JsonObject = {}): SessionId {
  const { protocolVersion, capabilities, clientInfo } = params;
  const { name, version } = objectAt(params, 'clientInfo') ?? {};
  const handshake = [clientInfo, { name, version }]
    .map((each) => ({ protocolVersion, capabilities, clientInfo: each }))
    .find((each) => Buffer.byteLength(stringify(each)) <= MAX_HANDSHAKE_BYTES);
  const own = { nonce: randomBytes(18).toString('base64url'), untilMs: tenant.store.nowMs() + MOVES_FOR_MS };
  const body = Buffer.from(stringify({ ...own, handshake })).toString('base64url');
  return { ...own, owner, id: signed(tenant, owner, body) };
}

/** Undefined unless this deployment gave the id to this owner. */
export function readSessionId(tenant: Tenant, owner: string, id: string): SessionId | undefined {
  const [body = ''] = id.split('.', 1);
  if (!isSameSecret(id, signed(tenant, owner, body))) return undefined;
  const { nonce, untilMs, handshake } = parseJson(Buffer.from(body, 'base64url').toString(), Infinity) as JsonObject;
  const mayMove = tenant.store.nowMs() < Number(untilMs);
  return {
    id,
    owner,
    nonce: String(nonce),
    untilMs: Number(untilMs),
    handshake: mayMove ? (handshake as JsonObject) : undefined,
  };
}

const endOf = ({ nonce }: SessionId): string => `mcp session ${nonce}`;

/** Ends a session on every replica. False if it had ended already. */
export const endSession = (tenant: Tenant, session: SessionId): Promise<boolean> =>
  tenant.commit(mark(endOf(session), session.untilMs));

export const hasEnded = async (tenant: Tenant, session: SessionId): Promise<boolean> =>
  (await tenant.rows({ table: 'marks', by: 'id', key: endOf(session) })).length > 0;
