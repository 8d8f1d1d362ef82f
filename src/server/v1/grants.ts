import * as z from 'zod';
import { Blocks } from '../../engine/admin/blocks.ts';
import { Grants } from '../../engine/admin/grants.ts';
import { strict } from '../../util/fields.ts';
import type { OperatorCaller } from '../identity/authenticator.ts';
import { operator, overseer, route } from './route.ts';
import { anyObject, reach, statement, statusOf, usage } from './schemas.ts';

const changer = operator('operator');

const why = strict({ reason: z.string().optional() });
// An object, and never the path of a file as the library would take it.
const draft = anyObject.describe('An AADP statement, whole or in part.');

const grantsOf = ({ engine }: OperatorCaller) => new Grants(engine.tenant);

export const by = <Options extends object>({ operator }: OperatorCaller, options: Options) => ({
  ...options,
  by: operator.id,
});

const changeRoute = (verb: 'revoke' | 'suspend' | 'resume', summary: string, response: z.ZodType) =>
  route(`POST /v1/grants/{id}/${verb}`, {
    gate: changer,
    summary,
    body: why,
    response,
    handle: ({ who, id, body }) => grantsOf(who)[verb](id, by(who, body)),
  });

const blockRoute = (role: 'principal' | 'actor', verb: 'block' | 'unblock', summary: string, status: string) =>
  route(`POST /v1/${role}s/{id}/${verb}`, {
    gate: changer,
    summary,
    body: why,
    response: statusOf(status),
    async handle({ who, id, body }) {
      await new Blocks(who.engine.tenant, role)[verb](id, by(who, body));
      return { id, status };
    },
  });

export const GRANTS = [
  route('GET /v1/grants', {
    gate: overseer,
    summary: 'List every grant.',
    response: z.array(statement),
    handle: ({ who }) => grantsOf(who).list(),
  }),
  route('GET /v1/grants/{id}', {
    gate: overseer,
    summary: 'Show a grant.',
    response: statement,
    handle: ({ who, id }) => grantsOf(who).show(id),
  }),
  route('GET /v1/grants/{id}/usage', {
    gate: overseer,
    summary: 'Show what each grant of its chain has used and has left.',
    response: usage,
    handle: ({ who, id }) => grantsOf(who).usage(id),
  }),
  route('POST /v1/grants', {
    gate: changer,
    summary: 'Issue a root grant.',
    body: draft,
    query: strict({ replaces: z.string().optional() }),
    response: statement,
    handle: ({ who, body, query }) => grantsOf(who).issue(body, by(who, query)),
  }),
  route('POST /v1/grants/{id}/delegate', {
    gate: changer,
    summary: 'Delegate a narrower grant.',
    body: draft,
    response: statement,
    handle: ({ who, id, body }) => grantsOf(who).delegate(id, body, by(who, {})),
  }),
  changeRoute('revoke', 'Revoke a grant and its descendants.', reach),
  changeRoute('suspend', 'Suspend a grant and its descendants.', reach),
  changeRoute('resume', 'End a suspension.', statement),
  route('POST /v1/grants/{id}/renew', {
    gate: changer,
    summary: "Move a grant's expiry.",
    body: why.extend({ for: z.string().optional(), until: z.string().optional(), shorten: z.boolean().optional() }),
    response: statement,
    handle: ({ who, id, body }) => grantsOf(who).renew(id, by(who, body)),
  }),
  route('POST /v1/actors/{id}/revoke', {
    gate: changer,
    summary: 'Revoke every grant of an actor.',
    body: why,
    response: reach,
    handle: ({ who, id, body }) => grantsOf(who).revoke({ actor: id }, by(who, body)),
  }),
  ...(['principal', 'actor'] as const).flatMap((role) => [
    blockRoute(role, 'block', `Refuse every call whose chain has this ${role}.`, 'blocked'),
    blockRoute(role, 'unblock', 'End a block.', 'active'),
  ]),
];
