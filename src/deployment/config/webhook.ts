import * as z from 'zod';
import type { Fenced } from '../../util/fence.ts';
import { listOf, strict } from '../../util/fields.ts';
import { webUrl } from './serve.ts';

export const SECRET_FORM = 'must be whsec_ and the base64 of 24 to 64 random bytes, as from: openssl rand -base64 32';

export function isWebhookSecret(text: string): boolean {
  const [, encoded = ''] =
    /^(?:whsec_)?((?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)$/.exec(text.trim()) ?? [];
  const bytes = Buffer.byteLength(encoded, 'base64');
  return bytes >= 24 && bytes <= 64;
}

export const webhook = strict({
  url: webUrl,
  /** Each signs every message, so that a receiver can move from one to the next. */
  secret: listOf(z.string())
    .refine((secrets) => secrets.length > 0 && secrets.length <= 4, 'must be one secret, or a list of up to four')
    .refine((secrets) => secrets.every((each) => each.includes('${') || isWebhookSecret(each)), SECRET_FORM),
});

export type Webhook = Fenced<z.output<typeof webhook>>;
