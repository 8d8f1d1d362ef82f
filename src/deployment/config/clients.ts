/** The MCP clients that an operator vouches for. Any other can still describe itself, and is shown as unverified. */
import * as z from 'zod';
import { listOf, name, strict } from '../../util/fields.ts';
import { isProtected } from './serve.ts';

/** Whether a code can go there unseen: by https, or to the person's own machine. */
export function isSafeRedirect(text: string): boolean {
  const url = isProtected(text) && /^https?:\/\/[!-[\]-~]+$/.test(text) ? new URL(text) : undefined;
  return url !== undefined && !url.username && !url.password && !text.includes('#');
}

/** An installed app's own scheme. Any app can claim one, so only an operator may list it. */
const APP_SCHEME = /^(?!(https?|javascript|vbscript|data|blob|file|about):)[a-z][a-z\d+.-]*:\/[!-"$-~]*$/;

const redirectUri = z
  .string()
  .refine(
    (text) => isSafeRedirect(text) || (APP_SCHEME.test(text) && URL.canParse(text)),
    "must be https, on loopback or of an app's own scheme, with no fragment",
  );

const client = strict({
  name: name.optional(),
  redirect_uris: listOf(redirectUri).default([]),
  secret: z.string().min(1).optional(),
});

export const clients = z.record(name, client);

export type Clients = z.output<typeof clients>;
