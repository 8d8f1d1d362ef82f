/** The server writes its refusals for programs too. No letter of one is made a capital, since it may start with an id. */
import { fullTime } from './format.ts';

/** Such as `grant: limits.budgets[0].currency: `. */
const PLACE = /^((?:the (?:body|query|standing approval)|grant): )?((?:[a-z][\w.[\]]*: )*)/;
const INSTANT = /(?<=\b(?:at|past) )\d{4}-\d\d-\d\dT[\d:.]+Z/g;

/** A message with local times, and with the label of a form's field in the place of each path. */
export function plainly(message: string, form?: HTMLFormElement | null): string {
  const named = (whole: string, source: string | undefined, path: string) => {
    const keys = path.match(/[a-z]\w*/gi) ?? [];
    const label = keys.map((key) => labelIn(form, key)).findLast(Boolean);
    if (label) return `${label}: `;
    return source ? (keys.at(-1)?.replaceAll('_', ' ').concat(': ') ?? '') : whole;
  };
  const lines = message.split('\n').map((line) => line.trim().replace(PLACE, named).replace(INSTANT, fullTime));
  return [...new Set(lines)].join('\n');
}

function labelIn(form: HTMLFormElement | null | undefined, name: string): string | undefined {
  const field = form?.querySelector<HTMLInputElement>(`[name="${name}"]`);
  const isChoice = field?.type === 'checkbox' || field?.type === 'radio';
  return (isChoice ? field.closest('fieldset')?.querySelector('legend') : field?.labels?.[0])?.textContent;
}
