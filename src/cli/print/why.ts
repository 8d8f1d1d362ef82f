/** Why a call got its verdict, for the terminal. */
import type { Why } from '../../analysis/why.ts';
import { readableValue } from '../../core/records/readable.ts';
import { visible } from '../../util/text.ts';

const PLACES = { same: '', changed: ', changed since', signed: ', when it was signed' };
const SAYS: Record<string, string> = {
  POLICY_DENIED: 'denies it',
  APPROVAL_REQUIRED: 'asks for approval',
  POLICY_ERROR: 'could not be evaluated',
};

export function describeWhy(why: readonly Why[], project: string | undefined): string {
  const lines = why.flatMap(({ code, rule, detail, place, parts, count }) => {
    const at = place ? ` (${place.at}${PLACES[place.is]})` : '';
    const met = parts.flatMap(({ item, values }) => {
      const shown = values.map(({ name, text }) =>
        text === undefined ? `${name} is missing` : `${name} is ${readableValue(name, text, project)}`,
      );
      const line = [item && `item ${item}`, shown.join(', ')].filter(Boolean).join(': ');
      return line ? `  ${line}` : [];
    });
    const head = rule ? `The rule "${rule.name}"${at} ${code ? SAYS[code] : 'allows it'}` : `${code}: ${detail}`;
    return [head, ...met, ...(count > parts.length ? [`  and ${count - parts.length} more`] : [])];
  });
  return lines.map(visible).join('\n');
}
