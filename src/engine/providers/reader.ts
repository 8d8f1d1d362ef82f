/** Reads from the API of a tool's own service, with that service's headers and certificates. It only ever sends GET. */
import { accountHeadersIn } from '../../core/request/route.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { Outbound } from '../../deployment/outbound.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Question } from '../../resolve/facts.ts';
import { getOrInsert } from '../../util/cache.ts';
import { expand, expandValues } from '../../util/env.ts';
import { messageOf } from '../../util/errors.ts';
import { webFetch } from '../../util/network.ts';
import { type Answered, BadAnswer } from '../../util/response.ts';

export class Reader {
  readonly #tenant: Tenant;
  readonly #links = new Map<string, Promise<Outbound>>();

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** A URL of another host gets only the headers that the question has. */
  async get(tool: Tool, { url, isOwn, headers, args, signal }: Question): Promise<Answered> {
    const given = { accept: 'application/json', ...expandValues(headers) };
    const { config, signers } = this.#tenant;
    const service = config.services.get(tool.service) as Service;
    const fence = service?.isBrought && service.fence;
    if (!isOwn) return webFetch(url, { headers: given, redirect: 'manual', signal }, fence);
    const outbound = await getOrInsert(this.#links, service.name, async () =>
      (await import('../../deployment/outbound.ts')).outboundOf(service, config, signers.token),
    );
    const { statusCode, body } = await outbound
      .request({
        method: 'GET',
        url: expand(tool.http?.api ?? service.api ?? '').replace(/\/$/, '') + url,
        // What a call did on one account can only be seen on that account.
        headers: { ...accountHeadersIn(args), ...given },
        signal,
      })
      .catch((error: unknown) => Promise.reject(new BadAnswer(messageOf(error))));
    return { status: statusCode, body: Object.assign(body, { cancel: () => body.dump() }) };
  }

  async close(): Promise<void> {
    for (const link of this.#links.values()) await (await link).close();
  }
}
