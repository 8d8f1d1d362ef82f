import * as z from 'zod';
import { declarationWith } from '../core/request/declaration.ts';
import { businessArgumentsRead, isFact } from '../core/request/tool.ts';
import { command } from './kinds/command.ts';
import { git } from './kinds/git.ts';
import { page } from './kinds/page.ts';
import { path } from './kinds/path.ts';
import { remotePath } from './kinds/remote-path.ts';
import { sql } from './kinds/sql.ts';
import { template } from './kinds/template.ts';
import { uri } from './kinds/uri.ts';
import { url } from './kinds/url.ts';

/** The forms that an entry of `resources` can take. A new kind of argument is a file in `kinds/`, listed here. */
const KINDS = [template, uri, path, remotePath, url, page, git, command, sql];

export const declaration = declarationWith(z.union(KINDS)).superRefine((declared, context) => {
  const { verbs, resources, money, once, each, outcome } = declared;
  const refuse = (message: string, ...path: PropertyKey[]) => context.addIssue({ code: 'custom', message, path });
  for (const [index, resource] of resources.entries()) {
    const foreign = resource.verbs?.find((verb) => !verbs.includes(verb));
    if (foreign) refuse(`has ${foreign}, which the tool's own verbs lack`, 'resources', index, 'verbs');
  }
  // No effect would have such a verb, so no rule or grant would ever judge it.
  const unused = verbs.find((verb) => resources.every((each) => each.verbs?.includes(verb) === false));
  if (unused && resources.length > 0) refuse(`has ${unused}, which none of its resources has`, 'verbs');

  if (money?.refund && each) refuse('gives back one payment, so its tool cannot take a batch', 'money', 'refund');
  if (outcome && !money && !once) refuse('settles money or a business key, and the tool has neither', 'outcome');
  if (once?.up_to && (!money || money.refund)) refuse('bounds payments, and the tool makes none', 'once', 'up_to');
  if (once?.up_to && !isFact(declared, once.up_to.amount))
    refuse('must be in a declared fact, such as facts.invoice.amount, or the agent would choose it', 'once', 'up_to');
  if (once?.optional && (each || once.up_to || once.key.some((path) => isFact(declared, path))))
    refuse('is only for a key of plain arguments, without a batch or instalments', 'once', 'optional');
  if (money?.otherwise === 'spend' && money.payment?.length !== 1)
    refuse("needs money.payment, with the provider's reference", 'money', 'otherwise');
  if (money?.rest && !(isFact(declared, money.rest.of) && isFact(declared, money.rest.less)))
    refuse('must be in declared facts, or the agent would choose it', 'money', 'rest');
  const stray = businessArgumentsRead(declared).find(({ path }) => path[0] === 'facts' && !isFact(declared, path));
  if (stray && Object.keys(declared.facts).length > 0)
    refuse(`reads ${stray.path.join('.')}, but no such fact is declared`, ...stray.field);
});
