/** Finds the arguments that decide whether a call reads or writes, and the values with which it only reads. */
import type { Verb } from '../../core/grants/verbs.ts';
import { type Argument, isOfType, isText, isUrl, itemMembersOf, optionsOf, said } from './arguments.ts';
import { phraseOf, readName } from './names.ts';
import { changeIn, readProse } from './prose.ts';
import { namesSecrets } from './reveals.ts';
import { ALWAYS, changeBy, isPlural } from './vocabulary.ts';
import { wordsOf } from './words.ts';

export type Scalar = string | number | boolean | null;

export interface Switch {
  readonly argument: Argument;
  /** Null stands for leaving it out. With none, every call does more than read. */
  readonly harmless: readonly Scalar[];
  /** What a call may do with any other value. */
  readonly verbs: readonly Verb[];
}

const ACTION = /(^|_)(action|operation|op|command|subcommand|cmd|verb)s?$/;
/** These choose an action in some tools, and a manner in most. */
const MANNER = /^(method|mode)$/;
const SURELY_READS = /^(get|list|search|find|show|describe|view|status|history|info|count|read)\b/;

/** A flag that begins so chooses what is returned. */
const FILTERS =
  /^(include|exclude|with|without|is|has|can|only|skip|ignore|return|show|hide|use|no|filter|sort|follow|select|format|convert|handle|verify|match)\b| only$/;
/** As flags of a read, these are about its cache, its text or its filter. */
const IDLE = /^(refresh|new|draft|start|end|empty|watch|clean|truncate|merge|patch|post|like|\w+i[sz]e)$/;
const TRIES_ONLY = /^(dry_?run|peek|read_?only|(preview|check|validate)_only|simulate|no_(ack|commit))$/;
/** Arguments that carry a change, or say where to send one. */
const CARRIES =
  /^(updates?|replace(ment|_with)?|new_(value|name|text|content|status|state)|set|(send|email|forward|post|notify|save|write|export|move|copy)_to(_\w+)?|recipients?|webhook|callback)$/;

const KINDS = /^(resource_?(type|kind)?|kind)$/;
/** The kinds of a cluster's objects that are not kept to hold secrets. */
const OPEN_KINDS = 'pod deployment service node namespace event job cronjob replicaset statefulset daemonset'
  .split(' ')
  .flatMap((kind) => [kind, `${kind}s`, kind.replace(/^./, (letter) => letter.toUpperCase())]);

const WRITES: readonly Verb[] = ['update'];
const REVEALS: readonly Verb[] = ['issue_credential'];

function switchOf(
  argument: Argument,
  values: readonly Scalar[],
  verbs: readonly Verb[],
  absentIsHarmless: boolean,
): Switch {
  const { default: fallback } = argument.schema;
  const whenAbsent = fallback == null ? absentIsHarmless : values.includes(fallback as Scalar);
  return { argument, harmless: [...values, ...(whenAbsent && !argument.isRequired ? [null] : [])], verbs };
}

function changesOf(value: Scalar): readonly Verb[] {
  const reading = readName(String(value));
  return reading.says === 'change' ? reading.verbs : namesSecrets(String(value)) ? REVEALS : [];
}

/** The switch of a tool such as `manage_tabs`, which does what its `action` says. */
export function selectorAmong(all: readonly Argument[]): Switch | undefined {
  for (const argument of all) {
    const options = optionsOf(argument);
    if (argument.parent || !options || !(ACTION.test(argument.word) || MANNER.test(argument.word))) continue;
    // Beside `unread` or `archive`, `read` marks something.
    const hasWrite = options.some((value) => /^(write|create|update)\b/.test(phraseOf(String(value))));
    const reading = options.filter(
      (value) =>
        SURELY_READS.test(phraseOf(String(value))) &&
        changesOf(value).length === 0 &&
        (hasWrite || !/^read$/i.test(String(value))),
    );
    const others = options.filter((value) => !reading.includes(value));
    const verbs = others.flatMap((value) => (changesOf(value).length > 0 ? changesOf(value) : WRITES));
    const isChoice = ACTION.test(argument.word) || others.some((value) => changesOf(value).length > 0);
    if (reading.length > 0 && isChoice) return switchOf(argument, reading, verbs, others.length === 0);
  }
  return undefined;
}

/** The switches of a tool that reads, as far as its name goes. */
export function switchesAmong(all: readonly Argument[], about: string, selector?: Switch): Switch[] {
  const isFilter = ({ parent }: Argument) => /filter|where|sort|condition|quer/i.test(parent);
  return all.flatMap((argument) => {
    if (isFilter(argument)) return [];
    // Beside a selector, a dry run is one of the actions that write.
    if (selector && (argument === selector.argument || TRIES_ONLY.test(argument.word))) return [];
    const members = /filter|where|sort|condition|quer/.test(argument.word) ? [] : itemMembersOf(argument);
    if (
      members.some((each) => isUrl(each) || /^(sql|script|command)$/.test(each.word)) ||
      switchesAmong(
        members.filter(({ schema }) => !schema.items),
        about,
      ).length > 0
    )
      return switchOf(argument, [], WRITES, true);
    if (isOfType(argument.schema, 'boolean')) return ofFlag(argument) ?? [];
    const options = optionsOf(argument);
    if (options) return ofOptions(argument, options) ?? [];
    if (KINDS.test(argument.word) && /kube|k8s/i.test(about) && !/^\S+ explain/.test(about))
      return switchOf(argument, OPEN_KINDS, REVEALS, true);
    if (ACTION.test(argument.word) && !/\bfilter/i.test(said(argument)))
      return switchOf(argument, isText(argument) ? ['list', 'get'] : [], WRITES, true);
    return CARRIES.test(argument.word) ? switchOf(argument, [], WRITES, true) : [];
  });
}

function ofFlag(argument: Argument): Switch | undefined {
  if (TRIES_ONLY.test(argument.word)) return switchOf(argument, [true], WRITES, false);
  const phrase = phraseOf(argument.word);
  const words = phrase.replace(/^auto(?=\w)/, '').split(' ');
  const text = said(argument);
  const isOff = !/default\w*\W+(is |to )?\W*true/i.test(text);
  const shows =
    /^(include|with|show|return) (\w+ )?(values?|sensitive)\b/.test(phrase) &&
    /secret|sensitive|mask|decrypt/i.test(`${phrase} ${text}`);
  if (/^(mask|redact|hide)\b/.test(phrase) && /secret|sensitive|password|credential/i.test(`${phrase} ${text}`))
    return switchOf(argument, [true], REVEALS, !isOff);
  if (shows || namesSecrets(argument.word)) return switchOf(argument, [false], REVEALS, isOff);
  if (FILTERS.test(phrase)) return undefined;

  // "Enable" and "add" begin the flags of many a search, and "remove" those that tidy its results.
  const tidies = /^(enable|disable|add|remove|apply) \w/.test(phrase) && !/\b(after|if|on|when)\b/.test(phrase);
  const named = tidies
    ? []
    : words.flatMap((word, index) => (IDLE.test(word) ? [] : ((index < 2 ? changeBy(word) : ALWAYS.get(word)) ?? [])));
  const told = text.replace(/^\W*(optional\W*)?((if|when) (set to )?\w+,|whether( or not)? to|set to true to)\s*/i, '');
  const [verb = ''] = wordsOf(told);
  const isTelling =
    /^(mark|delete|creat|sav|writ|send|updat|persist|stor|clear|consum|acknowledg|archiv|modif|fix)/.test(verb);
  const verbs = [
    ...named,
    ...(isTelling ? [...changeIn(verb), ...readProse(told).changes] : []),
    ...(/\bpersist\b/.test(phrase) ? WRITES : []),
  ];
  return verbs.length > 0 ? switchOf(argument, [false], verbs, isOff) : undefined;
}

function ofOptions(argument: Argument, options: readonly Scalar[]): Switch | undefined {
  const { word } = argument;
  const isAction = ACTION.test(word) || CARRIES.test(word) || /^(mark|after|then|on)_/.test(word);
  const verbsOf = (value: Scalar): readonly Verb[] => {
    const text = String(value);
    if (namesSecrets(text) && !/sort|order|_by$|status|state/.test(word)) return REVEALS;
    if (MANNER.test(word))
      return wordsOf(text).flatMap((each, index) => (index === 0 && !IDLE.test(each) && changeBy(each)) || []);
    const isHarmless =
      (readName(text).says === 'read' && !/^mark_/.test(word) && !(text === 'read' && options.includes('unread'))) ||
      isPlural(text) ||
      text === 'none';
    if (!isAction) return [];
    return changesOf(value).length > 0 ? changesOf(value) : isHarmless ? [] : WRITES;
  };
  const verbs = options.flatMap(verbsOf);
  const harmless = options.filter((value) => verbsOf(value).length === 0);
  return verbs.length > 0 ? switchOf(argument, harmless, verbs, true) : undefined;
}
