/** Tells which profile fits a live server. Its tools decide, since any script or address can stand before it. */
import { argumentsRead } from '../../core/request/tool.ts';
import { isOfApi, type Profile, type ProfiledTool } from '../../deployment/config/profiles.ts';
import { objectAt } from '../../gateways/mcp/jsonrpc.ts';
import { wordsOf } from '../../resolve/guess/words.ts';
import { RISKY_ARGUMENT } from '../../resolve/unread.ts';
import { isObject, type JsonObject, stringify } from '../../util/json.ts';

/** Words that unrelated servers share by chance. */
const GENERIC = new Set(
  `get list read write create update edit delete remove add set search find move query execute run info details
  file files directory path paths content source destination pattern text name names id ids type url sql limit page per
  cursor title body description message comment user users project projects issue issues table tables schema schemas
  object objects key value memory status state owner repo branch branches number`.split(/\s+/),
);

const MIN_TELLING_WORDS = 3;
/** So many tools do not agree by chance, however many others a server has. */
const MANY_TOOLS = 10;

type Definitions = ReadonlyMap<string, JsonObject>;

const propertiesOf = (definition: JsonObject): JsonObject =>
  objectAt(objectAt(definition, 'inputSchema'), 'properties') ?? {};

/** Whether at least half of the shorter list of arguments is in the other. A release adds some and drops some. */
function fitsProfile({ mayLack }: Profile, known: ProfiledTool, definition: JsonObject): boolean {
  const counted = (names: readonly string[]) => names.filter((name) => !mayLack.includes(name));
  const [ours, theirs] = [counted(known.arguments), counted(Object.keys(propertiesOf(definition)))];
  return 2 * ours.filter((name) => theirs.includes(name)).length >= Math.min(ours.length, theirs.length);
}

/** `clues` are its command line, its URL and the name that it gives itself. */
export function recognise(profiles: readonly Profile[], tools: Definitions, clues: string): Profile | undefined {
  const scored = profiles.flatMap((profile) => {
    if (isOfApi(profile)) return [];
    const shared = [...tools].flatMap(([name, definition]) => {
      const known = profile.tools.get(name);
      if (!known || !fitsProfile(profile, known, definition)) return [];
      const theirs = Object.keys(propertiesOf(definition));
      const agreed = theirs.filter((each) => known.arguments.includes(each));
      return { words: [name, ...agreed].flatMap(wordsOf), agreed: agreed.length, all: theirs.length };
    });
    const sum = (key: 'agreed' | 'all') => shared.reduce((total, each) => total + each[key], 0);
    const telling = new Set(shared.flatMap(({ words }) => words).filter((word) => !GENERIC.has(word)));
    const isNamed = profile.knownAs.some((part) => clues.toLowerCase().includes(part.toLowerCase()));
    const share = shared.length / tools.size;
    const isWhole = shared.length === profile.tools.size && share === 1 && sum('agreed') === sum('all');
    const isTold = sum('agreed') >= (sum('all') * 2) / 3 && telling.size >= (isWhole ? 1 : MIN_TELLING_WORDS);
    const needed = isNamed || shared.length >= MANY_TOOLS ? 1 / 3 : 2 / 3;
    return (isNamed || isTold) && share >= needed ? { profile, score: shared.length + (isNamed ? 0.5 : 0) } : [];
  });
  return scored.sort((a, b) => b.score - a.score)[0]?.profile;
}

/** Whether the profile's declaration reads all that matters of the tool as this server has it. */
export function fits(profile: Profile, service: string, name: string, definition: JsonObject): boolean {
  const known = profile.tools.get(name);
  if (!known || !fitsProfile(profile, known, definition)) return false;
  const properties = propertiesOf(definition);
  const read = argumentsRead(known.declarationFor(service)).map(({ path: [first = ''] }) => first);
  if (read.some((each) => !Object.hasOwn(properties, each) && !profile.mayLack.includes(each))) return false;
  return Object.entries(properties).every(([argument, schema]) => {
    if (known.arguments.includes(argument) || read.includes(argument)) return true;
    if (isObject(schema) && /^(boolean|number|integer)$/.test(String(schema.type))) return true;
    const text = stringify(schema);
    const keys = Array.from(text.matchAll(/"([\w-]+)":\{/g), ([, key]) => key as string);
    const isSaid = /"format":"ur[il]|\b(paths?|URLs?|file ?names?|JavaScript|shell|SQL)\b/i.test(text);
    return !isSaid && ![argument, ...keys].some((each) => RISKY_ARGUMENT.test(each));
  });
}
