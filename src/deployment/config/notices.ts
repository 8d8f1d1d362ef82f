import * as z from 'zod';
import type { Fenced } from '../../util/fence.ts';
import { durationMs, strict } from '../../util/fields.ts';
import { HOUR_MS, SECOND_MS } from '../../util/time.ts';
import { mailAddress } from './people.ts';
import { webUrl } from './serve.ts';

const text = z.string().min(1);

const remind = z
  .union([z.literal(false), durationMs.refine((ms) => ms >= SECOND_MS, 'must be 1s at least')])
  .default(8 * HOUR_MS);

export const slack = strict({
  token: text,
  signing_secret: text.optional(),
  team: z
    .string()
    .regex(/^(T[A-Z\d]{1,31}|\$\{\w+\})$/, "must be a workspace's ID, such as T012AB3CD")
    .optional(),
  url: webUrl.default('https://slack.com/api/'),
  remind,
}).refine(
  ({ signing_secret, team }) => (signing_secret === undefined) === (team === undefined),
  'needs signing_secret and team together: one shows that an answer is from Slack, and the other from which workspace',
);

export const mail = strict({
  url: z
    .string()
    .regex(/^(smtps?:\/\/[^\s@/]+\/?|\$\{\w+\})$/, 'must be smtp://HOST:PORT or smtps://HOST:PORT, without a password'),
  from: mailAddress,
  user: text.optional(),
  password: text.optional(),
  tls: z.boolean().optional(),
  ca: text.optional(),
  remind,
}).refine(
  ({ user, password }) => (user === undefined) === (password === undefined),
  'needs user and password together',
);

export type Slack = Fenced<z.output<typeof slack>>;
export type Mail = Fenced<z.output<typeof mail>>;
