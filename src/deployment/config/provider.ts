/** How a service's provider tells Procura what became of its payments. */
import * as z from 'zod';
import { argumentPath, listOf, oneOf, strict } from '../../util/fields.ts';
import { isWebhookSecret } from './webhook.ts';

const SECRETS = {
  stripe: { fits: (text: string) => /^whsec_\S+$/.test(text), form: "the endpoint's signing secret, whsec_ and more" },
  adyen: { fits: (text: string) => /^([\da-f]{2}){16,}$/i.test(text), form: "the webhook's HMAC key, in hex" },
  standard: { fits: isWebhookSecret, form: 'whsec_ and the base64 of 24 to 64 bytes' },
};

/** What is wrong with a secret. An empty one would let anyone sign. */
export const flawOf = (scheme: keyof typeof SECRETS, secret: string): string | undefined =>
  SECRETS[scheme].fits(secret.trim()) ? undefined : `must be ${SECRETS[scheme].form}`;

const paths = {
  payment: argumentPath.optional(),
  reference: argumentPath.optional(),
  field: argumentPath.optional(),
  idempotency_key: argumentPath.optional(),
};

export const providerWebhook = strict({
  scheme: oneOf(['stripe', 'adyen', 'standard']),
  /** Any of them may have signed, so that a provider can move from one to the next. */
  secret: listOf(z.string()).refine(({ length }) => length > 0 && length <= 8, 'must be one secret, or up to eight'),
  live: z.boolean().optional(),
  ...paths,
}).superRefine((settings, context) => {
  const refuse = (message: string, key: string) => context.addIssue({ code: 'custom', message, path: [key] });
  const { scheme, secret, live } = settings;
  for (const written of secret.filter((each) => !each.includes('${'))) {
    const flaw = flawOf(scheme, written);
    if (flaw) refuse(flaw, 'secret');
  }
  if (scheme === 'standard' && live !== undefined) refuse('belongs only to the schemes stripe and adyen', 'live');
  for (const key of Object.keys(paths))
    if (scheme !== 'standard' && key in settings) refuse('belongs only to the scheme standard', key);
});

export type ProviderWebhook = z.output<typeof providerWebhook>;
