/** Finds credentials in text by their look, and puts a mask in their place. */

export const MASK = '[masked by Procura]';

/** Keys and tokens whose makers give them a prefix. */
const FORMATS = [
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\:,-]{16,16384}?-----END [A-Z ]{0,20}PRIVATE KEY-----/,
  /\b(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_|dop_v1_|shpat_|sbp_|whsec_|[rs]k_(?:live|test)_)[\w-]{20,512}/,
  /\b(?:sk-|xox[abeprs]-|xapp-|AIza|ya29\.)(?=[\w-]{0,64}\d)[\w-]{20,512}/,
  /\b(?:AKIA|ASIA)[A-Z\d]{16}\b/,
  /\beyJ[\w-]{10,2048}\.eyJ[\w-]{10,8192}\.[\w-]{10,2048}/,
];

const KNOWN = new RegExp(FORMATS.map(({ source }) => source).join('|'), 'g');

/** A value that a shell takes as it stands. A mask over anything else could hide a command from an approver. */
const PLAIN = String.raw`[^\s$\`'"();|&<>\\]{3,4096}`;
const NAME = String.raw`[\w-]{0,40}(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key)`;

/** What stands before a credential in a command. */
const LEADS = [
  String.raw`\b${NAME}["']?=["']?`,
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

/** `values` are those that are known to be secret, longest first. */
export function masked(text: string, values: readonly string[] = []): string {
  return values.reduce((rest, value) => rest.replaceAll(value, MASK), text).replace(KNOWN, MASK);
}

/** A command also gives credentials away by where they stand. */
export const maskedCommand = (text: string, values?: readonly string[]): string =>
  masked(text.replace(LED, '$1\0').replace(IN_URL, '$1\0'), values).replaceAll('\0', MASK);
