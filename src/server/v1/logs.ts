/** The routes that read the log, and follow it. */
import * as z from 'zod';
import { Evidence } from '../../engine/admin/evidence.ts';
import { EFFECTS, OUTCOMES } from '../../evidence/filter.ts';
import { everyLog, nextRecords, positionsText, readPositions } from '../../evidence/follow.ts';
import { durationMs, strict } from '../../util/fields.ts';
import type { OperatorCaller } from '../identity/authenticator.ts';
import { LONGEST_WAIT_MS } from './own.ts';
import { type Asked, type Gate, overseer, route } from './route.ts';
import { page } from './schemas.ts';
import { platform } from './tenants.ts';

const platformAuditor = platform(['operator', 'auditor']);
const limit = z.coerce.number().int().min(1).max(1000).default(100);
const wait = durationMs.optional().describe('How long to wait for a record, such as 30s. After 50s it answers.');

/** What comes after a wait is not for a credential that has ended meanwhile. */
async function waiting<Page>(
  gate: Gate<OperatorCaller>,
  { site, reply }: Pick<Asked<unknown>, 'site' | 'reply'>,
  waitMs: number | undefined,
  read: (isOver?: () => boolean) => Promise<Page>,
): Promise<Page> {
  if (waitMs === undefined) return read();
  const untilMs = performance.now() + Math.min(waitMs, LONGEST_WAIT_MS);
  const found = await read(() => performance.now() >= untilMs || site.isDraining || reply.raw.destroyed);
  await gate.authenticate(site, reply.request, reply);
  return found;
}

export const LOGS = [
  route('GET /v1/evidence', {
    summary: "Read a page of the tenant's records, oldest first.",
    gate: overseer,
    query: strict({
      from: z.string().optional().describe('The `position` or the `next` of the last page.'),
      wait,
      limit,
      decision: z.string().optional().describe("A decision's id, for all the records of that call."),
      grant: z.string().optional().describe('This grant, and those delegated from it.'),
      actor: z.string().optional(),
      principal: z.string().optional(),
      tool: z.string().optional(),
      effect: z.enum(EFFECTS).optional(),
      rule: z.string().optional().describe('The name of a rule that matched.'),
      outcome: z.enum(OUTCOMES).optional(),
      key: z.string().optional().describe('The value of any one argument of a business key.'),
      find: z.string().optional().describe('Words that a decision has, whole or in part.'),
      since: z.string().optional().describe('A time with a zone, a date in UTC, or a duration back from now.'),
      until: z.string().optional(),
    }),
    response: page,
    handle: ({ query: { from, limit, wait, ...filter }, ...asked }) =>
      waiting(overseer, asked, wait, (isOver) =>
        new Evidence(asked.who.engine.tenant).page(from, limit, filter, isOver),
      ),
  }),
  route('POST /v1/evidence/follow', {
    summary: "Read every tenant's next records, each tenant's in order.",
    gate: platformAuditor,
    maxBodyBytes: 2 * 1024 * 1024,
    body: strict({
      from: z
        .record(z.string().regex(/^[\w.~-]{1,80}$/), z.union([z.string(), z.int()]))
        .default({})
        .describe('The `positions` of the last page.'),
      limit,
      wait,
    }),
    response: z.object({ records: page.shape.records, positions: z.record(z.string(), z.string()) }),
    async handle({ body: { from, limit, wait }, ...asked }) {
      const tenants = () => everyLog(asked.who.engine.tenant, Object.keys(from));
      const { records, positions } = await waiting(platformAuditor, asked, wait, (isOver = () => true) =>
        nextRecords({ tenants, query: {}, limit, isOver }, readPositions(from)),
      );
      return { records, positions: positionsText(positions) };
    },
  }),
];
