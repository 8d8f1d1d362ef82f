/** The words that tools are named with, and what each says that a tool does. */
import type { Verb } from '../../core/grants/verbs.ts';

const set = (words: string): ReadonlySet<string> => new Set(words.split(/\s+/));

const table = (rows: readonly (readonly [words: string, ...verbs: Verb[]])[]): ReadonlyMap<string, readonly Verb[]> =>
  new Map(rows.flatMap(([words, ...verbs]) => words.split(/\s+/).map((word) => [word, verbs])));

/** These are hardly ever nouns, so they count wherever they stand, as in `search_replace`. */
export const ALWAYS = table([
  ['delete del remove rm rmdir destroy purge erase wipe truncate unlink overwrite prune evict uninstall', 'delete'],
  ['kill terminate shutdown reboot', 'terminate'],
  ['exec execute eval', 'execute'],
  ['send', 'communicate'],
  ['pay', 'transact'],
  ['chmod chown revoke impersonate', 'change_privilege'],
  ['create add mkdir insert', 'create'],
  ['write save upsert', 'create', 'update'],
  ['edit update modify replace', 'update'],
  ['append prepend', 'append'],
  ['rename mv', 'create', 'delete'],
  ['acknowledge ack activate deactivate approve assign consume dequeue enqueue dismiss enable disable', 'update'],
  ['ensure increment incr decrement regenerate rotate submit toggle', 'update'],
]);

/** These are verbs before a word that reads, and nouns after it: `get_post` posts nothing. */
const LEADING = table([
  ['make new init initialize clone copy duplicate fork provision register generate compose draft touch', 'create'],
  ['put store', 'create', 'update'],
  ['move', 'create', 'delete'],
  ['drop clear reset clean cleanup flush discard trash expire empty drain forget pop', 'delete'],
  ['invoke install call trigger launch start spawn evaluate retry replay dispatch perform do', 'execute'],
  ['stop restart pause suspend abort close end quit', 'terminate'],
  ['grant share invite authorize authenticate login logout ban kick', 'change_privilege'],
  ['post reply notify forward broadcast tweet react respond announce say speak', 'communicate'],
  ['publish deploy push merge upload promote', 'publish'],
  ['cancel void', 'cancel'],
  ['transfer charge refund purchase buy sell withdraw payout swap mint stake', 'transact'],
  [
    `set patch change alter amend apply accept acquire adjust archive attach book bump checkout checkin choose claim
    click complete configure confirm connect convert decline deny detach disconnect dislike drag emulate escalate
    fill finalize finish fix flag follow format handle hide hover import join leave like lock mark migrate mute
    navigate optimize pick pin place play populate press pull rebase receive refresh reject remember renew repair
    reserve resize restore resume revert rollback scale scroll seed select sign skip snooze star subscribe switch
    sync tap transition upgrade use vacuum verify vote watch`,
    'update',
  ],
]);

/** These name things at least as often, as in `issue_read`. They are verbs only where nothing else is. */
export const NOUNS = table([
  ['comment email mail message note', 'communicate'],
  ['run build test process', 'execute'],
  ['release commit', 'publish'],
  ['backup block branch index issue label link log manage order record report request review schedule', 'update'],
  ['stash tag track type', 'update'],
]);

/** What is sent to people, so that to create one is to communicate. */
export const MESSAGES = /^(message|comment|reply|email|mail|sms|dm|tweet|post|reaction|notification|announcement)s?$/;

/** These read, and name nothing. */
export const READS = set(`get find describe retrieve fetch inspect show grep ls cat whoami explain browse peek
  analyze analyse calculate estimate geocode summarize summarise discover explore locate
  exists think validate`);

/** These read, unless they are the object of another verb, as in `archive_list` or `mark_read`. */
const READS_OR_NOUNS = set('list read search view query lookup count diff compare stat blame');

/** These read or write, and only a description tells which. */
export const UNSURE = set(
  'check download export extract load open parse preview resolve take capture compute suggest recommend',
);

/** A name that ends so, and has no verb, asks for what it names. */
export const READINGS = set(`status info information detail details history log logs reflog stats statistics metrics
  summary overview tree health usage version metadata schema help docs documentation guide instructions forecast
  weather time ping analytics insights diagnostics hierarchy structure outline definition`);

/** How the description of a read begins, besides the words above. */
export const TELLS = set(`return display give provide obtain check compute look see determine identify enumerate
  access tell preview`);

/** A description that begins so says nothing of its own: "Run a search". */
export const VAGUE = set(`run execute perform do make use call handle select take generate load pull convert verify
  start watch pick choose manage request report test process connect`);

/** Words that only together mean what they do. Each is replaced before a name is read. */
export const IDIOMS: readonly (readonly [RegExp, string])[] = [
  [/\b(pull|merge|change) request(s?)\b/g, 'proposal$2'],
  [/\b(check|workflow|test|pipeline|job|dry) (run|suite)(s?)\b/g, 'job$3'],
  [/\bchange log(s?)\b/g, 'history'],
  [/\b(data|result|rule|record|key|replica|stateful|daemon) (set|store)(s?)\b/g, 'collection$3'],
  [/\bcheck (out|in|off)\b/g, 'checkout'],
  [/\b(log|sign) (in|out|up)\b/g, 'login'],
  [/\b(look up|health check)\b/g, 'lookup'],
  [/\b(set up|back up|spin up|scale (up|down))\b/g, 'provision'],
  [/\bread only\b/g, 'readonly'],
  [/\bgit fetch\b/g, 'git pull'],
  [/\bwait for\b|\w*thinking\b/g, 'think'],
  [/\bconvert (time|timezone|currency|units?|coordinates)\b/g, 'calculate $1'],
  [/\bresolve (\w+ )?(id|name|dns|domain|address|symbol|handle)\b/g, 'find $2'],
  [/\b(run|execute|perform|post|do) ((\w+ )?(search|lookup)|(prom|log|trace|so|j|nr)ql( query)?)$/g, 'search'],
];

/** What a word does if it is a verb that changes something. It undoes or repeats one with `un` or `re`. */
export function changeBy(word: string): readonly Verb[] | undefined {
  const known = ALWAYS.get(word) ?? LEADING.get(word);
  if (known) return known;
  const root = /^(?:un|re|de)(\w{3,})$/.exec(word)?.[1] ?? '';
  const isDerived = [ALWAYS, LEADING, NOUNS].some((each) => each.has(root)) || /^(open|resolve|load)$/.test(root);
  const isReading = READS.has(word) || READINGS.has(word);
  return !isReading && (isDerived || /\w{4}ize$|\w{3}(or|al|im|it|on|an)ise$/.test(word)) ? ['update'] : undefined;
}

export const isReadVerb = (word: string): boolean => READS.has(word) || READS_OR_NOUNS.has(word);

export const isPlural = (word: string): boolean => /[^su]s$|^(children|people|data)$/.test(word);
