/** Asks a configured endpoint once, with a signed request, and waits no longer than its timeout. */
import { randomUUID } from 'node:crypto';
import type { Config } from '../../deployment/config/config.ts';
import type { Endpoint, Listener } from '../../deployment/config/endpoints.ts';
import { expandValues } from '../../util/env.ts';
import { stringify } from '../../util/json.ts';
import { toAmount } from '../../util/money.ts';
import { BadAnswer } from '../../util/response.ts';
import type { CallContext } from '../context.ts';
import { withoutSecrets } from '../proposal.ts';

interface Question {
  /** Where the configuration has the endpoint. */
  readonly key: string;
  readonly type: 'obligation.due' | 'hint.requested' | 'state.requested';
  readonly data: object;
  readonly signal?: AbortSignal | undefined;
}

/** What `read` makes of the answer. `whyNoAnswer` can word whatever this throws. */
export async function askEndpoint<Answer>(
  { tenant }: Config,
  endpoint: Endpoint,
  { key, type, data, signal }: Question,
  read: (response: Response) => Promise<Answer>,
): Promise<Answer> {
  const { signedPostTo } = await import('../../deployment/signed-post.ts');
  const post = signedPostTo(endpoint, key, expandValues(endpoint.headers));
  const body = stringify({ type, timestamp: new Date().toISOString(), data: { tenant, ...data } });
  const deadline = AbortSignal.timeout(endpoint.timeout);
  try {
    return await read(await post(`msg_${randomUUID()}`, body, signal ? AbortSignal.any([signal, deadline]) : deadline));
  } catch (error) {
    throw deadline.aborted ? new BadAnswer(`no answer came within ${endpoint.timeout} ms`) : error;
  }
}

/** A call as an endpoint is told of it. Unless it has asked for secrets, it sees the arguments as an approver does. */
export function callFor({ secret_args }: Listener, ctx: CallContext) {
  const { decisionId, request, chain, actor, purpose, claims, requestDigest } = ctx;
  return {
    decisionId,
    tool: request.tool.action,
    principal: chain.leaf.statement.principal.id,
    actor,
    grant: chain.leaf.id,
    purpose,
    context: claims.context,
    verbs: request.verbs,
    resources: request.resources.map(({ uri }) => uri),
    money: request.money.map(toAmount),
    requestDigest,
    args: secret_args ? request.args : withoutSecrets(ctx),
  };
}
