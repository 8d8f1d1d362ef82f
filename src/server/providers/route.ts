/** Takes providers' webhooks. A message is answered only once what it changes is durable, so a provider repeats any other. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Service } from '../../deployment/config/config.ts';
import { flawOf, type ProviderWebhook } from '../../deployment/config/provider.ts';
import { type ProviderEvent, reportEvent } from '../../engine/providers/events.ts';
import { expand } from '../../util/env.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { bodyOf } from '../bodies.ts';
import { HttpError } from '../problem.ts';
import type { Site } from '../site.ts';
import { adyen } from './adyen.ts';
import type { Scheme } from './scheme.ts';
import { standard } from './standard.ts';
import { stripe } from './stripe.ts';

const MAX_BYTES = 512 * 1024;

const SCHEMES: Record<ProviderWebhook['scheme'], Scheme> = { stripe, adyen, standard };

interface Target {
  readonly tenant: string;
  readonly service: string;
}

/** The same for a tenant or a service that does not exist, so that nobody learns which do. */
const unverified = () => new HttpError(400, "The message is not signed with a secret of this service's webhook.");

export function addProviderWebhooks(app: FastifyInstance, site: Site): void {
  app.post('/webhooks/:tenant/:service', { bodyLimit: MAX_BYTES }, async (request, reply) => {
    const target = request.params as Target;
    const { events, receipt } = await verify(site, request, target).catch(async (error: unknown) => {
      await site.intake.refusal();
      site.anonymous(request);
      throw error;
    });
    await site.intake.turn(target.tenant, 'webhooks');
    const engine = await site.tenants.named(target.tenant);
    const service = engine?.config.services.get(target.service);
    if (!engine || !service) throw unverified();
    for (const event of events) await reportEvent(engine.tenant, service, event);
    return reply.type(receipt.startsWith('{') ? 'application/json' : 'text/plain').send(receipt);
  });
}

/** It opens no tenant, and writes nothing. */
async function verify(site: Site, request: FastifyRequest, target: Target) {
  const service = await serviceAt(site, target);
  if (!service?.webhook) throw unverified();
  const { webhook } = service;
  const { eventsIn, isLive, receipt } = SCHEMES[webhook.scheme];
  const delivery = { headers: request.headers, body: bodyOf(request).bytes ?? Buffer.alloc(0) };
  const events = eventsIn(delivery, secretsOf(service.name, webhook), service);
  if (!events) throw unverified();
  const live = webhook.live ?? isLive?.(service);
  const isInMode = (event: ProviderEvent) => live === undefined || (event.isLive ?? live) === live;
  return { events: events.filter(isInMode), receipt };
}

async function serviceAt({ config, tenants }: Site, { tenant, service }: Target): Promise<Service | undefined> {
  const own = await tenants.configOf(tenant);
  // Without tenants' files any name is a tenant, but only one with a grant can have paid.
  const isKnown = config.tenants || tenant === config.tenant || own?.isStored;
  if (!isKnown && !(await tenants.peek(tenant, { table: 'grants', by: 'after', key: '', limit: 1 }))) return undefined;
  return own?.services.get(service);
}

/** The fault is the operator's, so the provider is told to try again. */
function secretsOf(service: string, { scheme, secret }: ProviderWebhook): string[] {
  const unusable = (why: string) => refusal('SERVICE_UNAVAILABLE', `the webhook.secret of ${service}: ${why}`);
  let secrets: string[];
  try {
    secrets = secret.map((each) => expand(each).trim());
  } catch (error) {
    throw unusable(messageOf(error));
  }
  const flaw = secrets.map((each) => flawOf(scheme, each)).find(Boolean);
  if (flaw) throw unusable(flaw);
  return secrets;
}
