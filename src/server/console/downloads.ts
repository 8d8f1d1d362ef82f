/** Files of any size, which the browser saves as they come. See `contract.ts` for the routes. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { FastifyReply, FastifyRequest } from 'fastify';
import * as z from 'zod';
import { mark } from '../../ledger/identity/credentials.ts';
import { messageOf } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { whenGone } from '../connection.ts';
import { invalidToken } from '../identity/error.ts';
import type { PersonCaller } from '../identity/people.ts';
import { HttpError, noSuchRoute } from '../problem.ts';
import { type Site, withRole } from '../site.ts';
import { type Gate, route } from '../v1/route.ts';
import { contentOf, type DownloadFile, downloads, downloadsQuery } from '../views/downloads.ts';
import { SESSION_HEADER, TENANT_HEADER } from './contract.ts';
import { overseer } from './data.ts';

const TICKET_MS = MINUTE_MS;
/** For each tenant, in this process. One that has sent nothing for so long is ended. */
const [MAX_UNDER_WAY, STALLED_MS] = [4, 30 * MINUTE_MS];

const TYPES: Record<DownloadFile, string> = {
  evidence: 'application/jsonl',
  statement: 'text/csv; charset=utf-8',
  key: 'text/plain',
};

interface Ticket {
  readonly id: string;
  readonly headers: Record<string, string>;
  readonly dueAtMs: number;
}

/** A ticket opens only beside the cookie of the session that asked for it, on any replica. */
const associatedData = (site: Site, request: FastifyRequest) => `download ${site.cookies.read(request, 'session')}`;

function ticketIn(site: Site, request: FastifyRequest): Ticket | undefined {
  try {
    const { ticket } = request.query as { ticket: string };
    const opened: Ticket = JSON.parse(site.deployment.keys.decrypt(ticket, associatedData(site, request)));
    return site.deployment.store.nowMs() < opened.dueAtMs ? opened : undefined;
  } catch {
    return undefined;
  }
}

/** The session and its roles are checked as for any request, so a ticket outlasts neither. */
const ticketHolder: Gate<PersonCaller> = {
  ...overseer,
  async authenticate(site, request) {
    const ticket = ticketIn(site, request);
    const who = withRole(await site.person(request, ticket?.headers ?? {}), ['operator', 'auditor']);
    if (ticket && (await who.engine.tenant.commit(mark(`download ${ticket.id}`, ticket.dueAtMs)))) return who;
    throw invalidToken('this download has been started already');
  },
};

const underWay = new WeakMap<object, Set<FastifyReply>>();

function roomFor({ engine }: PersonCaller): Set<FastifyReply> {
  const replies = underWay.get(engine) ?? new Set();
  underWay.set(engine, replies);
  if (replies.size < MAX_UNDER_WAY) return replies;
  throw new HttpError(429, `${MAX_UNDER_WAY} downloads are under way. Try again when one has ended.`);
}

/** One that fails is cut off, which a browser reports. Its last line tells whoever keeps it all the same. */
async function stream(reply: FastifyReply, type: string, name: string, parts: AsyncIterable<string>): Promise<void> {
  const { raw } = reply.hijack();
  const signal = whenGone(reply);
  raw.writeHead(200, { 'content-type': type, 'content-disposition': `attachment; filename="${name}"` }).flushHeaders();
  raw.setTimeout(STALLED_MS, () => raw.destroy());
  try {
    for await (const part of parts) if (!raw.write(part)) await once(raw, 'drain', { signal });
    raw.end();
  } catch (error) {
    if (signal.aborted) return;
    warn(`the download of ${name} failed: ${messageOf(error)}`);
    raw.write('This download failed, and the file is not whole.\n', () => raw.destroy());
  }
}

export const DOWNLOADS = [
  route('GET /console/api/downloads', {
    gate: overseer,
    query: downloadsQuery,
    handle: ({ who, query }) => downloads(who.engine.tenant, query),
  }),
  route('POST /console/api/downloads', {
    gate: overseer,
    maxBodyBytes: 1024,
    async handle({ who, site, reply: { request } }) {
      roomFor(who);
      const { store, config, keys } = who.engine.tenant;
      const headers = { [SESSION_HEADER]: request.headers[SESSION_HEADER] as string, [TENANT_HEADER]: config.tenant };
      const ticket: Ticket = { id: randomUUID(), headers, dueAtMs: store.nowMs() + TICKET_MS };
      return { ticket: keys.encrypt(JSON.stringify(ticket), associatedData(site, request)) };
    },
  }),
  route('GET /console/api/downloads/{id}', {
    gate: ticketHolder,
    query: downloadsQuery.extend({ ticket: z.string() }),
    async handle({ who, id, query: { ticket: _, ...query }, reply }) {
      if (!Object.hasOwn(TYPES, id)) throw noSuchRoute();
      const [file, { tenant }] = [id as DownloadFile, who.engine];
      const planned = await downloads(tenant, query);
      const replies = roomFor(who).add(reply);
      await stream(reply, TYPES[file], planned.files[file], contentOf(tenant, file, planned)).finally(() =>
        replies.delete(reply),
      );
    },
  }),
];
