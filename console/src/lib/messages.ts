/** The server writes its refusals for programs too, in lower case and with paths. */
import { fullTime } from './format.ts';

/** Such as `grant: limits.budgets[0].currency: `. */
const PLACE = /^((?:the (?:body|query|standing approval)|grant): )?((?:[a-z][\w.[\]]*: )*)/;
const INSTANT = /(?<=\b(?:at|past) )\d{4}-\d\d-\d\dT[\d:.]+Z/g;
const OPENING = /^(?:(?:the|there|this|its|an|only|nobody|your?) |(?:in )?items? \d|(?:since|until): )/;

/** A message may start with an id, which keeps its letters. So only a word that is surely English gets a capital. */
export const sentence = (text: string): string =>
  text.replace(OPENING, (word) => word.charAt(0).toUpperCase() + word.slice(1));

/** A message with local times, and with the label of a form's field in the place of each path. */
export function plainly(message: string, form?: HTMLFormElement | null): string {
  const named = (whole: string, source: string | undefined, path: string, _at: number, line: string) => {
    const keys = path.match(/[a-z]\w*/gi) ?? [];
    const label = keys.map((key) => labelIn(form, key)).findLast(Boolean);
    if (label) return /^(is|must) /.test(line.slice(whole.length)) ? `${label} ` : `${label}: `;
    return source ? (keys.at(-1)?.replaceAll('_', ' ').concat(': ') ?? '') : whole;
  };
  const lines = message.split('\n').map((line) => line.trim().replace(PLACE, named).replace(INSTANT, fullTime));
  return [...new Set(lines)].map(sentence).join('\n');
}

function labelIn(form: HTMLFormElement | null | undefined, name: string): string | undefined {
  const field = form?.querySelector<HTMLInputElement>(`[name="${name}"]`);
  const isChoice = field?.type === 'checkbox' || field?.type === 'radio';
  return (isChoice ? field.closest('fieldset')?.querySelector('legend') : field?.labels?.[0])?.textContent;
}
