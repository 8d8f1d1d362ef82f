import type { Config, Service } from '../../../deployment/config/config.ts';
import { masksOf } from '../../../deployment/masks.ts';
import type { Tenant } from '../../../deployment/tenant.ts';
import { isObject, type Json, type JsonObject } from '../../../util/json.ts';
import { MINUTE_MS } from '../../../util/time.ts';
import { envelopeFor, handshakeFor } from '../bridge/translate.ts';
import { listTools } from '../catalogue/catalogue.ts';
import { ErrorCode, encode, errorText, objectAt } from '../jsonrpc.ts';
import type { Account } from '../oauth/account.ts';
import { connectorOf, credentialsOf } from './connect.ts';
import { Upstream } from './upstream.ts';
import type { Credentials } from './wire.ts';

/** Lists the tools of a server of either generation, in that generation's own words. One that needs a login is asked as `principal`. */
export const probe = (service: Service, tenant: Tenant, principal: string): Promise<Map<string, JsonObject>> =>
  withServer(service, tenant.config, credentialsOf(service, tenant, principal, 'terminal'), ({ upstream, envelope }) =>
    listTools(upstream, envelope),
  );

/** The same and more, of a server that is not configured yet. It needs no store. */
export const survey = (service: Service, config: Config) =>
  withServer(service, config, {}, async ({ upstream, envelope, greeting, asked }) => {
    const tools = await listTools(upstream, envelope);
    const optional = (method: string) => upstream.call(method, envelope).catch((): JsonObject => ({}));
    const capabilities = objectAt(greeting ?? (await optional('server/discover')), 'capabilities') ?? {};
    const pages = capabilities.resources ? [optional('resources/list'), optional('resources/templates/list')] : [];
    // Only the first page of each list of resources is read.
    const uris = (await Promise.all(pages))
      .flatMap((page) => page.resources ?? page.resourceTemplates ?? [])
      .map((item) => (isObject(item) ? (item.uri ?? item.uriTemplate) : undefined))
      .filter((uri) => typeof uri === 'string');
    const calledItself = String(objectAt(greeting, 'serverInfo')?.name ?? '');
    return { tools, capabilities, uris, calledItself, askedForRoots: asked.has('roots/list') };
  });

interface Connected {
  readonly upstream: Upstream;
  readonly envelope: JsonObject;
  /** An older server's answer to the handshake. */
  readonly greeting: JsonObject | undefined;
  /** The methods of its own requests so far. */
  readonly asked: ReadonlySet<Json | undefined>;
}

const ANSWERS = new Map<Json | undefined, JsonObject>([
  ['ping', {}],
  ['roots/list', { roots: [] }],
]);

async function withServer<T>(
  service: Service,
  config: Config,
  credentials: Credentials<Account>,
  work: (connected: Connected) => Promise<T>,
): Promise<T> {
  const connect = connectorOf(service, config, credentials);
  const upstream = new Upstream(service.name, connect, Math.min(service.timeout, MINUTE_MS), credentials.account);
  upstream.maskStderr((text) => masksOf(config, service).current().text(text));
  // The error that is thrown says the same.
  upstream.onLoss = () => {};
  const asked = new Set<Json | undefined>();
  upstream.onMessage = ({ value: { id, method } }) => {
    if (id === undefined) return;
    const result = ANSWERS.get(method);
    if (result) asked.add(method);
    upstream.send(result ? encode({ id, result }) : errorText(id, ErrorCode.MethodNotFound, 'Method not found'));
  };
  // A server may list a tool only to a client that could use it, so this one offers what a gateway would pass on.
  const capabilities = { elicitation: { form: {}, url: {} }, ...(service.roots === 'grant' && { roots: {} }) };
  try {
    // The older handshake goes first: a newer server must answer it with an error, but an older one may ignore `server/discover`.
    const params = { ...handshakeFor(undefined), capabilities };
    const { value } = await upstream.replyTo(upstream.request({ id: 0, method: 'initialize', params }));
    const greeting = objectAt(value, 'result');
    if (greeting) upstream.initialized();
    return await work({ upstream, envelope: greeting ? {} : { _meta: envelopeFor(params) }, greeting, asked });
  } finally {
    await upstream.close();
  }
}
