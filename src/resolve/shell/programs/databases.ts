/** Clients of databases. */
import type { Verb } from '../../../core/grants/verbs.ts';
import type { Credential } from '../../../core/request/command.ts';
import { inputOf, mentions, read, remove, textOf, write } from '../files.ts';
import { reach } from '../hosts.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { isKnown } from '../unknown.ts';
import { withFlags } from './forms.ts';

const DESTROYS = /\b(drop|truncate|delete|del|flushall|flushdb|dropDatabase|deleteMany)\b/i;
/** Such a word, or a function whose name starts with one, as `setval` does. */
const CHANGES =
  /\b(insert|update|alter|create|grant|revoke|replace|merge|copy|call|do|set|into|vacuum)(\b|\w{1,63}"?\s{0,16}\()/i;

function verbOf(text: string | undefined): Verb {
  if (text === undefined || !isKnown(text)) return 'update';
  if (DESTROYS.test(text)) return 'delete';
  return /^\s*(select|show|explain|describe|with|\\[dl]|\.(tables|schema)|pragma|get|keys|ping|info|scan)/i.test(
    text,
  ) && !CHANGES.test(text)
    ? 'query'
    : 'update';
}

interface Client {
  readonly scheme: string;
  readonly port: number;
  readonly portFlag: string;
  /** The flags whose value is a statement, and those whose value is a file of them. */
  readonly inline: string;
  readonly file?: string;
  readonly values?: string;
  readonly writes?: string;
  readonly joined?: string;
  readonly credential?: Credential;
  /** What it does when no statement says. */
  readonly verb?: Verb;
}

/** A client's own commands can start a shell, or connect elsewhere. Those that describe the schema cannot. */
const ESCAPES = /\\(?![dl]\w{0,3}\+?(\s|$)|[xG](\s|$))|\b(system|source|pager|connect|tee)\b/i;

const client =
  ({ scheme, port, portFlag, inline, file, values, credential, verb: stated, ...flags }: Client): Program =>
  (given) => {
    const [call, options] = withFlags(given, {
      ...flags,
      values: `-h --host ${portFlag} --port ${inline} ${values}`,
      reads: file ?? '',
    });
    const piped = call.start.input ? [inputOf(call)] : [];
    const texts = [...options.all(inline), ...options.all(file).map((word) => textOf(call, word)), ...piped];
    const text = texts.includes(undefined)
      ? undefined
      : (scheme === 'redis' ? [...texts, ...options.operands] : texts).join('\n');
    const verb = stated ?? verbOf(text);
    const url = call.args.map((word) => word.replace(/^--\w+=/, '')).find((word) => /^[\w+]+:\/\//.test(word));
    const host = options.last('-h --host') ?? call.start.variables.get('PGHOST')?.[0] ?? 'localhost';
    const isNamed = [...options.operands, ...options.all('-d --dbname')].every(
      (word) => isKnown(word) && !/(host\w*|service)=/.test(word),
    );
    if (!isNamed || url?.includes(',') || host.startsWith('/') || options.has('-S --socket'))
      return call.does(verb, 'outside');
    const address = url?.replace(/^([^/]*\/\/(?:[^/@]*@)?[^/:@?]+)(?=[/?]|$)/, `$1:${port}`);
    const hosts = reach(call, address ?? `${scheme}://${host}:${options.last(`${portFlag} --port`) ?? port}`, verb);
    const hasOtherFlags = options.flags.some(([flag]) => /^--(defaults|plugin|pager|init)/.test(flag));
    if (text === undefined || !isKnown(text) || ESCAPES.test(text) || hasOtherFlags || scheme === 'mongodb')
      call.code();
    // A file could change between the approval and the run.
    else if (!options.has(file) && call.start.input?.from !== 'file') call.step(verb, hosts, credential);
  };

const postgres = {
  scheme: 'postgres',
  port: 5432,
  portFlag: '-p',
  values: '-U -d -v -F --username --dbname',
  credential: 'postgres',
} as const;
const mysql = {
  scheme: 'mysql',
  port: 3306,
  portFlag: '-P',
  values: '-u -D -S --user',
  joined: '-p',
  credential: 'mysql',
} as const;

function sqlite(given: Invocation): void {
  const [call, options] = withFlags(given, { long: true, values: '-separator -nullvalue', runs: '-cmd -init' });
  const [file = ':memory:', ...statements] = options.operands;
  const text = statements.length > 0 ? statements.join('\n') : call.start.input ? inputOf(call) : '';
  const escapes =
    /^\s{0,64}\.(?!(tables|schema|headers?|mode|dump|indexes|quit|exit|width)\b)|\b(attach|readfile|writefile|load_extension|edit|into\s+')/im;
  if (text === undefined || !isKnown(text) || escapes.test(text)) call.code();
  mentions(
    call,
    Array.from(
      text?.matchAll(/(?:readfile\('|^\.(?:read|import) )([^'\s]+)/gm) ?? [],
      ([, name]) => name as string,
    ).slice(0, 100),
  );
  if (file === ':memory:') return;
  const verb = verbOf(text);
  (verb === 'delete' ? remove : verb === 'query' || options.has('-readonly') ? read : write)(call, file);
}

export const DATABASES: Programs = {
  psql: client({ ...postgres, inline: '-c --command', file: '-f --file', writes: '-o -L --output --log-file' }),
  'pg_dump pg_dumpall pg_isready': client({ ...postgres, inline: '', writes: '-f --file', verb: 'read' }),
  'createdb createuser pg_restore': client({ ...postgres, inline: '', verb: 'update' }),
  'dropdb dropuser': client({ ...postgres, inline: '', verb: 'delete' }),
  'mysql mariadb mysqladmin': client({ ...mysql, inline: '-e --execute' }),
  mysqldump: client({ ...mysql, inline: '', writes: '-r --result-file', verb: 'read' }),
  'redis-cli valkey-cli': client({ scheme: 'redis', port: 6379, portFlag: '-p', inline: '', values: '-a -n -u' }),
  'mongosh mongo': client({
    scheme: 'mongodb',
    port: 27017,
    portFlag: '',
    inline: '--eval',
    file: '-f --file',
    values: '-u -p',
  }),
  'sqlite3 duckdb': sqlite,
};
