/** Finds credentials in text by their look, and puts a mask in their place. */

const MASK_WORDS = 'masked by Procura';
export const MASK = `[${MASK_WORDS}]`;

const A_MASK = new RegExp(`(\\[|%5B)${MASK_WORDS.replaceAll(' ', '( |\\+|%20)')}(\\]|%5D)`, 'i');

export const hasMask = (text: string): boolean => A_MASK.test(text);

/** Keys and tokens whose makers give them a prefix: that, and what follows it. A name in code must fit none of them. */
const FORMATS: readonly (readonly [prefix: string, rest: string])[] = [
  ['gh[pousr]_|npm_|hf_|gsk_|r8_|xai-|pplx-|ntn_|lin_api_|sbp_|dop_v1_|shp(?:at|ss|ca)_', '[A-Za-z\\d]{30,255}'],
  ['[rs]k_(?:live|test)_|whsec_|sb_secret_', '(?=[\\w+/-]{0,40}[A-Z\\d])[\\w+/-]{16,255}={0,2}'],
  [
    'github_pat_|glpat-|glrt-|pypi-Ag|AIza|ya29\\.|GOCSPX-|dckr_pat_|hvs\\.|sntry[su]_|ATATT',
    '(?=[\\w=-]{0,64}\\d)[\\w=-]{20,1024}',
  ],
  ['sk-', '(?=[\\w-]{0,32}[A-Za-z\\d]{16})(?=[\\w-]{0,64}\\d)[\\w-]{20,512}'],
  ['xox[abeprs]-|xapp-', '\\d[\\w-]{16,255}'],
  ['SG\\.', '[\\w-]{16,32}\\.[\\w-]{32,64}'],
  ['AGE-SECRET-KEY-1', '[A-Z\\d]{58}'],
  ['hooks\\.slack\\.com', '/services/T\\w{4,16}/B\\w{4,16}/\\w{20,64}'],
  // In a signed URL the id is no secret, and the URL is no use without it.
  ['AKIA|ASIA', '(?<!(?:Credential|AWSAccessKeyId)=....)[A-Z\\d]{16}(?![A-Za-z\\d])'],
  ['eyJ', '(?:(?![_-]eyJ)[\\w-]){10,2048}\\.eyJ[\\w-]{10,8192}\\.[\\w-]{10,2048}'],
];

/** In JSON that is quoted within JSON, a line starts after `\n`. */
export const WORD_START = '(?:(?<![A-Za-z\\d])|(?<=\\\\[nrt]))';

const TOKEN = new RegExp(`${WORD_START}(?:${FORMATS.map(([prefix, rest]) => `(?:${prefix})${rest}`).join('|')})`, 'g');

/** A search or a diff puts something before each line of a key, and may cut it short. */
const PRIVATE_KEY =
  /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)(?=.{0,300}?[A-Za-z\d+/]{40})(?:(?!-----).){40,16384}/gs;
const KEY_LINE = /(?<!\\)[A-Za-z\d+/]{40,}={0,2}|(?<=\n|\\n)[A-Za-z\d+/]+={0,2}(?=(?:\r?\n|\\n)$)/g;

/** Every credential of a known format has one of these, however JSON escapes the rest of it. */
export const FORMAT_SIGNS = [...FORMATS.map(([prefix]) => prefix), 'PRIVATE KEY'];

/** A value that a shell takes as it stands. A mask over anything else could hide a command from an approver. */
const PLAIN = String.raw`[^\s$\`'"();|&<>\\]{3,4096}`;
const NAME = String.raw`[\w-]{0,40}(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key)`;

/** What stands before a credential in a command. */
const LEADS = [
  String.raw`\b${NAME}["']?=["']?`,
  String.raw`\b(?:password|identified by) {1,4}'`,
  `--${NAME} ["']?(?!-)`,
  String.raw`\b(?:authorization|cookie|x-${NAME}|private-token): {0,2}(?:(?:bearer|basic|token) )?(?!(?:bearer|basic|token) )`,
  String.raw`\s(?:-u|--user) ["']?[\w.@-]{1,256}:`,
  String.raw`\b(?:mysql\w{0,5}|mariadb|sshpass)\b[^\n;|&]{0,256}? -p ?`,
  String.raw`\b(?:redis-cli\b[^\n;|&]{0,256}? -a|login\b[^\n;|&]{0,256}? -p) `,
];

const LED = new RegExp(`(${LEADS.join('|')})${PLAIN}`, 'gi');
const IN_URL = /(:\/\/[^\s/:@]{0,256}:)[^\s/@$`]{1,1024}(?=@)/g;

/** The name of a variable that holds a credential. */
export const isSecretName = (name: string): boolean =>
  /token|secret|passw|passphrase|credential|cookie|(^|_)(key|auth|dsn|pwd|pat|salt)s?($|_)|apikey/i.test(name) &&
  !/^(OLD)?PWD$/.test(name);

/** Whether a variable holds a credential, by its name or by its value. */
export const isSecretVariable = (name: string, value: string): boolean =>
  isSecretName(name) || maskedCommand(value) !== value;

/** All that may be told of a secret: where its value is kept, or what it looks like. */
export interface SecretKind {
  readonly kind: 'file' | 'variable' | 'credential' | 'token' | 'private_key';
  readonly file?: string;
}

const [A_TOKEN, A_KEY] = [{ kind: 'token' }, { kind: 'private_key' }] as const;

/** `values` are those that are known to be secret, longest first. `found` is told what was known by its look. */
export function masked(text: string, values: readonly string[] = [], found?: Set<SecretKind>): string {
  const rest = values.reduce((left, value) => left.replaceAll(value, MASK), text);
  const tokenless = rest.replace(TOKEN, MASK);
  if (tokenless !== rest) found?.add(A_TOKEN);
  if (!tokenless.includes('PRIVATE KEY')) return tokenless;
  const keyless = tokenless.replace(PRIVATE_KEY, (key) => key.replace(KEY_LINE, MASK));
  if (keyless !== tokenless) found?.add(A_KEY);
  return keyless;
}

/** A command also gives credentials away by where they stand. */
export const maskedCommand = (text: string, values?: readonly string[]): string =>
  masked(text.replace(LED, '$1\0').replace(IN_URL, '$1\0'), values).replaceAll('\0', MASK);
