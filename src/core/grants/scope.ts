/** What a token's scopes leave of its grant. They only ever narrow it. */
import type { Reason } from '../../util/errors.ts';
import type { Verb } from './verbs.ts';

/** What one scope allows. A part that it omits is not bounded. */
export interface Allowance {
  readonly service?: string | undefined;
  readonly tool?: string | undefined;
  readonly verbs?: readonly Verb[] | undefined;
}

interface Scoped {
  readonly tool: { readonly service: string; readonly action: string };
  readonly verbs: readonly Verb[];
}

/** What two sets of scopes both allow. */
export function allowedByBoth(some: readonly Allowance[] | undefined, others: readonly Allowance[] | undefined) {
  if (!some || !others) return some ?? others;
  const agree = (a: string | undefined, b: string | undefined) => (a ?? b) === (b ?? a);
  return some.flatMap((a) =>
    others
      .filter((b) => agree(a.service, b.service) && agree(a.tool, b.tool))
      .map((b) => ({
        service: a.service ?? b.service,
        tool: a.tool ?? b.tool,
        verbs: a.verbs?.filter((verb) => b.verbs?.includes(verb) ?? true) ?? b.verbs,
      })),
  );
}

/** With no `scope`, the token has none that say anything. */
export function outOfScope(scope: readonly Allowance[] | undefined, { tool, verbs }: Scoped): Reason[] {
  const applying = scope?.filter(
    (each) => (each.service ?? tool.service) === tool.service && (each.tool ?? tool.action) === tool.action,
  );
  const lacking = applying && verbs.find((verb) => !applying.some((each) => each.verbs?.includes(verb) ?? true));
  return lacking
    ? [{ code: 'SCOPE_INSUFFICIENT', detail: `the token's scopes do not allow ${lacking} at ${tool.service}` }]
    : [];
}
