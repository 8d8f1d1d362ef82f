/** Plain-text mail over SMTP. It says what waits, and its one link opens the console. */

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { resolve } from 'node:path';
import { createTransport } from 'nodemailer';
import type { Mail } from '../../deployment/config/notices.ts';
import { bare } from '../../util/addresses.ts';
import { expand } from '../../util/env.ts';
import { errorCode, refusal } from '../../util/errors.ts';
import { isLoopback } from '../../util/network.ts';
import type { Failure } from './channel.ts';
import type { Letter } from './letter.ts';
import type { Courier } from './people.ts';
import { spelled } from './request.ts';

/** Mail readers make a link of whatever looks like a URL or a host, so nothing in a value may. */
const unlinked = (text: string): string =>
  spelled(text)
    .replace(/(?<!\bmcp):(?=\/\/)|(?<=\b(?:mailto|tel|sms)):/gi, '[:]')
    .replace(/(?<=[\p{L}\d])[.。．｡](?=\p{L}{2})|(?<=\d\.\d{1,3})\.(?=\d)/gu, '[.]');

const textOf = ({ title, lead, rows, url }: Letter): string =>
  [
    [spelled(title)],
    rows.filter(([, value]) => value).map(([label, value]) => `${label}: ${unlinked(value)}`),
    [spelled(lead)],
    [`Open the console: ${url}`],
  ]
    .flatMap((lines) => (lines.length > 0 ? `${lines.join('\n')}\n` : []))
    .join('\n');

/** How the server is reached. Bad settings throw CONFIGURATION_INVALID. */
export function connectionOf({ url, user, password = '', tls, ca }: Mail, folder: string) {
  const parsed = URL.parse(expand(url));
  if (!parsed?.hostname || !/^smtps?:$/.test(parsed.protocol) || parsed.username || parsed.password)
    throw refusal(
      'CONFIGURATION_INVALID',
      'mail.url must be smtp://HOST:PORT or smtps://HOST:PORT, without a password',
    );
  const [secure, isLocal] = [parsed.protocol === 'smtps:', isLoopback(parsed.hostname)];
  const isPlain = !secure && !(tls ?? !isLocal);
  if (isPlain && user !== undefined && !isLocal)
    throw refusal('CONFIGURATION_INVALID', 'mail.tls is false, so the password would cross the network as it is');
  return {
    host: bare(parsed.hostname),
    port: Number(parsed.port || (secure ? 465 : 587)),
    secure,
    requireTLS: !isPlain,
    ignoreTLS: isPlain,
    tls: ca === undefined ? undefined : { ca: readFileSync(resolve(folder, expand(ca))) },
    auth: user === undefined ? undefined : { user: expand(user), pass: expand(password) },
  };
}

/** A server's own words may quote an address, so only its code is passed on. */
function failureOf(error: unknown): Failure {
  const { responseCode = 0, command } = error as { responseCode?: number; command?: string };
  const code = errorCode(error);
  if (!responseCode) return { why: `could not be reached${code ? ` (${code})` : ''}` };
  const isAboutThisMail = command === 'RCPT TO' || command === 'DATA';
  return { why: `answered ${responseCode} (${code})`, isFinal: responseCode >= 550 && isAboutThisMail };
}

export function mailCourier(settings: Mail, folder: string): Courier {
  const connection = connectionOf(settings, folder);
  const { from, fence } = settings;
  return {
    name: 'mail',
    // Some providers allow one account only three connections.
    atOnce: 2,
    remindMs: settings.remind || undefined,
    canEdit: false,
    addressOf: ({ email }) => email,
    async deliver(letter, { id, address, earlier }, signal) {
      const messageId = `<${id}@${from.slice(from.indexOf('@') + 1)}>`;
      const { host, port } = connection;
      let socket: Socket | undefined;
      try {
        await fence?.check(host);
        // Nodemailer takes no signal, so it is given a connection that does.
        socket = connect({ host, port, signal, lookup: fence?.lookup }).on('error', () => {});
        await once(socket, 'connect');
        await createTransport({ ...connection, connection: socket }).sendMail({
          from: { name: 'Procura', address: from },
          to: { name: '', address },
          subject: spelled(letter.title),
          text: textOf(letter),
          messageId,
          ...(earlier && { inReplyTo: earlier, references: earlier }),
          headers: { 'Auto-Submitted': 'auto-generated' },
        });
        return messageId;
      } catch (error) {
        return failureOf(error);
      } finally {
        socket?.destroy();
      }
    },
  };
}
