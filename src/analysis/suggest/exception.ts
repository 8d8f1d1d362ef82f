/** The narrowest exception for one effect that a person approved. */
import { homedir } from 'node:os';
import { relative } from 'node:path';
import { encodeSegment, isWeb, joinUri, type Resource } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import { COMMAND_SCHEME } from '../../core/request/command.ts';
import type { Effect } from '../../core/request/resolver.ts';
import { AGENT_SERVICE } from '../../deployment/config/coding-agent.ts';
import { isWithin, pathOfSegments, realPath } from '../../resolve/paths.ts';
import { MASK, masked } from '../../util/secrets.ts';

const DESTRUCTIVE: readonly Verb[] = [
  'delete',
  'terminate',
  'cancel',
  'change_privilege',
  'issue_credential',
  'revoke_credential',
];

/** A person means the site when they let these through, and not one page of it. */
const BY_HOST = [`${AGENT_SERVICE}/fetch`, `${AGENT_SERVICE}/connect`];

const PLAIN_WORD = /^[\w@%+=:,./-]+$/;
const MAX_NAME_LENGTH = 48;

export interface Exception {
  readonly tools: readonly string[];
  readonly commands?: readonly string[] | undefined;
  readonly verbs: readonly Verb[];
  readonly resources: readonly string[];
}

const isCommandResource = ({ segments }: Resource): boolean => segments[0] === COMMAND_SCHEME;

/** Why a person should go on seeing each such effect, if they should. */
export function objectionTo({ verbs, traits = [], resources, command }: Effect): string | undefined {
  const texts = [command?.join(' ') ?? '', ...resources.flatMap(({ segments }) => segments)];
  if (verbs.includes('transact')) return 'it moves money';
  if (traits.includes('secrets') || texts.some((text) => masked(text).includes(MASK))) return 'it touches a secret';
  if (traits.includes('runs_later')) return 'it changes settings, or what runs later';
  if (traits.includes('unreadable')) return 'what it does cannot be read';
  if (!traits.includes('recoverable') && verbs.some((verb) => DESTRUCTIVE.includes(verb))) return 'it is destructive';
  return command && !canBePinned(command, verbs, resources) ? 'no rule can pin what it runs' : undefined;
}

/** Unless a resource is the command itself, the words after a rule's are free. They must not be code, or a query. */
function canBePinned(command: readonly string[], verbs: readonly Verb[], resources: readonly Resource[]): boolean {
  if (!PLAIN_WORD.test(command[0] ?? '')) return false;
  if (resources.some(isCommandResource)) return true;
  const isRemoteShell = verbs.includes('communicate') && resources.some(({ segments }) => segments[0] === 'ssh:');
  const isLocal = resources.every(({ segments }) => segments[0] === 'file:');
  const leavesOutValue = !isLocal && wordsToName(command).at(-1)?.startsWith('-');
  return !verbs.includes('execute') && !isRemoteShell && !leavesOutValue;
}

/** The program and the words after it, up to the first option that follows a subcommand, or the first full path. */
function wordsToName([program = '', ...words]: readonly string[]): string[] {
  const named = [program];
  let hasSubcommand = false;
  for (const word of words) {
    const isFlag = word.startsWith('-');
    if (!PLAIN_WORD.test(word) || word.startsWith('/') || (isFlag && hasSubcommand)) break;
    hasSubcommand ||= !isFlag && !named.at(-1)?.startsWith('-');
    named.push(word);
  }
  return named;
}

/** A pattern for this resource alone. The policy is committed, so a path starts from it or from the home folder. */
function patternOf(resource: Resource, folder: string): string {
  const { uri, segments } = resource;
  if (isCommandResource(resource)) return uri.replaceAll('%20', ' ');
  if (segments[0] !== 'file:') return uri;
  const path = pathOfSegments(segments);
  const starts = Object.entries({ '.': realPath(folder), '~': realPath(homedir()) });
  const [mark, start] = starts.find(([, each]) => isWithin(each, path)) ?? [];
  const rest = start === undefined ? path : relative(start, path);
  if (/[*?[\]{}\\]/.test(rest)) return uri;
  return mark === undefined ? path : `${mark}/${rest}`;
}

/** `folder` is the policy's. */
export function exceptionFor(tool: string, { verbs, resources, command }: Effect, folder: string): Exception {
  const patterns = resources.map((resource) =>
    BY_HOST.includes(tool) && isWeb(resource.segments[0])
      ? joinUri([...resource.segments.slice(0, 2).map(encodeSegment), '**'])
      : patternOf(resource, folder),
  );
  return {
    tools: [tool],
    commands: command && [wordsToName(command).join(' ')],
    verbs,
    resources: [...new Set(patterns)].sort(),
  };
}

/**
 * An exception lifts every overridable rule, also one that had no cause to ask then. So it holds only while the effect
 * has the traits that it had, and only in the sandbox if it was never approved outside.
 */
export function conditionFor({ traits = [] }: Effect, isConfined: boolean): string {
  return `${isConfined ? 'confined && ' : ''}traits == [${traits.map((trait) => `'${trait}'`).join(', ')}]`;
}

export function nameFor({ tools, commands, resources }: Exception, taken: ReadonlySet<string>): string {
  const subject = commands?.[0] ?? `${tools[0]?.split('/')[1]} ${resources[0]?.replace(/^mcp:.*|^\w+:/, '')}`;
  const words = subject.toLowerCase().match(/[a-z\d]+/g) ?? [];
  const stem = ['allow', ...words].join('-').slice(0, MAX_NAME_LENGTH).replace(/-$/, '');
  let name = stem;
  for (let count = 2; taken.has(name); count++) name = `${stem}-${count}`;
  return name;
}
