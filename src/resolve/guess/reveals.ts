/** Guesses whether a read returns secrets. */
import type { Prose } from './prose.ts';
import { wordsOf } from './words.ts';

const KEYS =
  '(?:api|access|private|secret|ssh|signing|encryption|license|licence|service|account|auth|app|application|deploy|master|admin|client|gpg|recovery|stream|storage|publishable) ?keys?';

/** Wherever these stand, they mean secrets. */
const PLAINLY = [
  'secrets?|secure ?strings?|parameter store',
  'pass(?:word|wd|phrase|code)s?(?! (?:polic|strength|rule|reset))',
  'cred(?:ential)?s?',
  KEYS,
  '(?:access|auth|api|bearer|refresh|session|oauth|id|personal|service|bot) tokens?',
  'connection (?:string|uri|url)s?|database ur[il]',
  '(?:env|environment|config|ci|cd) var(?:iable)?s?|dotenv',
  'dsns?|cookies?|kube ?config|key ?(?:chain|ring|store|pair|vault)s?|t?otp|mnemonic|seed phrase|(?:recovery|backup) codes?',
  '(?:local|session) ?storage|storage state|(?:pre ?)?signed ur[il]s?|(?:magic|login) links?',
].join('|');

/** The noun ends the name, or only its verb or what picks it follows. */
const LAST = '(?=$| (?:get|list|read|show|view|for|of|by)\\b)';

/** In a name these do too, unless a neighbour shows another sense. */
const IN_NAMES = [
  PLAINLY,
  '(?<!\\b(?:page|next|pagination|continuation|sync|design|count|by|erc20|nft|color|theme) )tokens?(?! (?:count|usage|price|balance|holder|transfer|supply|metadata|pair|pool|limit|info))',
  `(?<!\\b(?:by|issue|project|space|primary|foreign|public|object|cache|redis|scan|translation|tag|label|field|partition|sort) )keys?${LAST}`,
  `envs?|environ|printenv|environment${LAST}|auth$|jwts?|pats?|clipboard|decrypt\\w*|reveal|unmask|unseal`,
  `(?<!\\b(?:design|local|figma|template|dashboard|css) )var(?:iable)?s?${LAST}`,
  'connection (?:info|details)|app ?settings|ssm',
].join('|');

const NAMED = new RegExp(`\\b(?:${IN_NAMES})\\b`);
const DESCRIBED = new RegExp(`\\b(?:${PLAINLY})\\b`);
const STORES = /\b(?:1 ?password|bitwarden|lastpass|keepass\w*|doppler|infisical|hashicorp vault|secrets?|password)\b/;

/** What a store of secrets can tell without giving one. */
const ABOUT_THE_STORE =
  /\b(members?|users|groups?|polic(y|ies)|events|status|collections?|subscription|projects|folders)$/;

/** Notes are kept in vaults too. */
const OF_NOTES = /\b(?:obsidian|notes?|markdown|files?|backup|glacier)\b/;
/** What follows says how the tool logs in, or what it leaves out. */
const NOT_RETURNED =
  /\b(?:requires?|needs?|using|uses|via|for|by|from the|associated|authenticated|configured|current|set|if|when|exclud\w+|omit\w*)\b.*/;
const HIDDEN = /\b(?:masked|redacted|hidden|omitted|excluded)\b/;

const plain = (text: string): string => wordsOf(text).join(' ');

export const namesSecrets = (name: string): boolean => NAMED.test(plain(name));

export function revealsSecrets(name: string, { sentences }: Prose, service = ''): boolean {
  const about = plain(`${service} ${name} ${sentences[0] ?? ''}`);
  if (namesSecrets(name)) return true;
  if (STORES.test(plain(service)) && !ABOUT_THE_STORE.test(plain(name))) return true;
  if (/\bvaults?\b/.test(about) && !OF_NOTES.test(about)) return true;
  return sentences.map(plain).some((sentence, index) => {
    const [, returned] =
      /\b(?:returns?|includ\w+|contains?|reveals?|exposes?|shows?|along with)\b(.*)/.exec(sentence) ?? [];
    const objects = [index === 0 ? sentence.replace(/(?<=^\w+ )(?:the )?current\b/, '') : '', returned ?? ''];
    return !HIDDEN.test(sentence) && objects.some((each) => DESCRIBED.test(each.replace(NOT_RETURNED, '')));
  });
}
