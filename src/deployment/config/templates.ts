/** The most that people of some groups can give their agents, with no operator at hand. */
import * as z from 'zod';
import { rootDraft } from '../../core/grants/statement.ts';
import { durationMs, listOf, name, strict } from '../../util/fields.ts';
import { DAY_MS } from '../../util/time.ts';

const MAX_TEMPLATES = 256;

const terms = rootDraft.pick({
  aars_actions: true,
  resources: true,
  purposes: true,
  limits: true,
  delegation: true,
  inspection: true,
  assurance: true,
  approval: true,
});

const template = strict({
  description: z.string().min(1).max(500).optional(),
  groups: listOf(name).default([]),
  people: listOf(name).default([]),
  actors: listOf(name).optional(),
  for: durationMs.default(30 * DAY_MS),
  grant: strict(terms.shape),
}).refine(
  ({ groups, people }) => groups.length + people.length > 0,
  'needs groups or people. For everyone who can log in, write people: "*"',
);

export type Template = z.output<typeof template> & {
  readonly name: string;
  /** It is the configuration's, which every tenant has unless it brings its own. */
  readonly isShared?: true;
};

export const templates = z
  .record(
    z.string().regex(/^[a-z][\w.-]{0,63}$/i, 'must be a letter, and then up to 63 letters, digits, dots or dashes'),
    template,
  )
  .refine((entries) => Object.keys(entries).length <= MAX_TEMPLATES, `has more than ${MAX_TEMPLATES} templates`)
  .transform((entries): Template[] => Object.entries(entries).map(([name, each]) => ({ ...each, name })));
