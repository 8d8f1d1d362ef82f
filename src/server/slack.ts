/** Takes the answers that people give with a button in Slack. It only finds out who answers what: the engine decides. */

import { createHmac } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import * as z from 'zod';
import type { Slack } from '../deployment/config/notices.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { answerFromSlack } from '../engine/admin/slack-answers.ts';
import { isSameSecret } from '../util/crypto.ts';
import { expand } from '../util/env.ts';
import { ProcuraError } from '../util/errors.ts';
import { name } from '../util/fields.ts';
import { warn } from '../util/text.ts';
import { MINUTE_MS, SECOND_MS } from '../util/time.ts';
import { bodyOf } from './bodies.ts';
import { HttpError, httpStatusOf } from './problem.ts';
import type { Site } from './site.ts';

const MAX_AGE_MS = 5 * MINUTE_MS;
/** A click comes with all of its message, percent-encoded. */
const MAX_BYTES = 256 * 1024;
const MIN_SECRET_LENGTH = 16;
/** Slack waits three seconds for the route. */
const WHISPER_WITHIN_MS = 2 * SECOND_MS;

const jsonText = z.string().transform((text): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
});

const clickPayload = jsonText.pipe(
  z.object({
    type: z.literal('block_actions'),
    team: z.object({ id: name }).nullish(),
    user: z.object({ id: z.string().regex(/^\w{1,32}$/), team_id: name.optional() }),
    channel: z.object({ id: name }).nullish(),
    actions: z.tuple([
      z.object({
        action_id: z.enum(['approved', 'rejected']),
        value: jsonText.pipe(z.object({ tenant: name, approvalId: name, digest: name })),
      }),
    ]),
  }),
);

type Click = z.output<typeof clickPayload>;

/** Whether Slack signed these very bytes, and lately. */
export function isSigned(secret: string, headers: FastifyRequest['headers'], body: Buffer, nowMs: number): boolean {
  const { 'x-slack-request-timestamp': timestamp = '', 'x-slack-signature': signature = '' } = headers;
  const [, given] = /^v0=([\da-f]{64})$/.exec(String(signature)) ?? [];
  const ageMs = /^\d{1,12}$/.test(String(timestamp)) ? nowMs - Number(timestamp) * SECOND_MS : Infinity;
  if (!given || secret.length < MIN_SECRET_LENGTH || Math.abs(ageMs) > MAX_AGE_MS) return false;
  const expected = createHmac('sha256', secret).update(`v0:${timestamp}:`).update(body).digest();
  return isSameSecret(expected, Buffer.from(given, 'hex'));
}

/** The button names its tenant, and only that tenant's secret can vouch for it. Nothing is opened before that. */
async function isFromSlack(site: Site, tenant: string, { headers }: FastifyRequest, body: Buffer): Promise<boolean> {
  const { slack, people } = (await site.tenants.configOf(tenant)) ?? {};
  try {
    if (!slack?.signing_secret || !people?.size) return false;
    return isSigned(expand(slack.signing_secret), headers, body, site.deployment.store.nowMs());
  } catch (error) {
    if (error instanceof ProcuraError) return false;
    throw error;
  }
}

/** A conversation can have members of other workspaces. */
function personOf({ config }: Tenant, { team = '' }: Slack, click: Click) {
  const teams = [click.team?.id, click.user.team_id].filter((id) => id !== undefined);
  const known = [...config.people.values()].find(({ slack }) => slack === click.user.id);
  return known && teams.length > 0 && teams.every((id) => id === expand(team)) ? known : undefined;
}

function answer(tenant: Tenant, settings: Slack, click: Click): Promise<void> {
  const [{ action_id: verdict, value }] = click.actions;
  const { approvalId, digest } = value;
  return answerFromSlack(tenant, {
    approvalId,
    digest,
    verdict,
    user: click.user.id,
    person: personOf(tenant, settings, click),
  });
}

/** Slack shows a person nothing of a reply but that it failed. So a refusal is sent as a message, or else fails. */
async function showRefusal(settings: Slack, { user, channel }: Click, error: ProcuraError): Promise<void> {
  const isOutage = httpStatusOf(error) === 503;
  if (isOutage) warn(`an answer from Slack could not be taken: ${error.message}`);
  const text = isOutage
    ? 'Your answer could not be confirmed. Try again.'
    : `Your answer was refused: ${error.message.replaceAll('\n', ' ')}`;
  const { whisper } = await import('../evidence/notices/slack.ts');
  const to = { channel: channel?.id ?? user.id, user: user.id };
  if (!(await whisper(settings, to, text, AbortSignal.timeout(WHISPER_WITHIN_MS))))
    throw new HttpError(isOutage ? 503 : 403, text);
}

export function addSlack(app: FastifyInstance, site: Site): void {
  const onRequest = async (request: FastifyRequest) => site.anonymous(request);

  app.post('/slack/actions', { bodyLimit: MAX_BYTES, onRequest }, async (request, reply) => {
    const { bytes = Buffer.alloc(0) } = bodyOf(request);
    const form = new URLSearchParams(bytes.toString());
    // Slack checks the certificate this way, and signs nothing.
    if (form.get('ssl_check') === '1') return reply.send();
    const click = clickPayload.safeParse(form.get('payload')).data;
    const named = click?.actions[0].value.tenant;
    const engine =
      named && (await isFromSlack(site, named, request, bytes)) ? await site.tenants.engineOf(named) : undefined;
    const settings = engine?.config.slack;
    if (!click || !engine || !settings) {
      await site.intake.refusal();
      throw new HttpError(401, 'This is not a recent click on a button of Procura, signed by Slack.');
    }
    await site.intake.turn(named, 'slack');
    await answer(engine.tenant, settings, click).catch((error: unknown) => {
      if (!(error instanceof ProcuraError)) throw error;
      return showRefusal(settings, click, error);
    });
    return reply.send();
  });
}
