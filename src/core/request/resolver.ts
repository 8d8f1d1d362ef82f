import { refusal } from '../../util/errors.ts';
import type { Json, JsonObject } from '../../util/json.ts';
import type { Pattern, Resource, Segments } from '../grants/resource.ts';
import type { Verb } from '../grants/verbs.ts';
import type { ProgramStep } from './command.ts';
import type { Workspace } from './workspace.ts';

/** What a resolver found out about an effect, which rules read as `traits`. */
export const TRAITS = [
  /** It reaches beyond the project: a file, a host, a credential or a process. */
  'outside',
  /** What it deletes or stops can be had back. */
  'recoverable',
  /** It changes what runs later outside any sandbox, where the file's name does not say so. */
  'runs_later',
  /** It would read a secret file among others. */
  'secrets',
  /** What it does cannot be told from its text. */
  'unreadable',
  /** Its server has added or changed the tool since a person accepted it. It asks whatever the rules allow. */
  'unaccepted',
] as const;

export type Trait = (typeof TRAITS)[number];

/** Something that a call does: each of these verbs on each of these resources. */
export interface Effect {
  /** Sorted. */
  readonly verbs: readonly Verb[];
  readonly resources: readonly Resource[];
  readonly traits?: readonly Trait[] | undefined;
  /** The shell command that has it, without its wrappers and with its secrets masked. */
  readonly command?: readonly string[] | undefined;
}

/**
 * Turns one kind of argument into effects. Each entry of a tool's `resources` becomes one, and each kind is a file in
 * `resolve/kinds/`. Only `resolve` runs for a call: the rest lets lists and `procura check` reason without one.
 */
export interface Resolver {
  readonly kind: string;
  /** The paths of the arguments that it reads. */
  readonly reads: readonly (readonly string[])[];
  /** The member that it takes of each object in its argument. */
  readonly picks?: string | undefined;
  /** Its own verbs, if it has only some of the tool's. */
  readonly verbs?: Effect['verbs'] | undefined;
  /** For one that reads the verbs from the argument: all that it may find. A call need have none of the tool's own. */
  readonly finds?: Effect['verbs'] | undefined;
  /** Matches every resource that it can give. Undefined stands for any URL but a `file:` or `mcp:` one. */
  readonly shape: Pattern | undefined;
  /** What becomes of a call that leaves its argument out. */
  readonly ifMissing: 'refuse' | 'default' | 'skip';
  /** For one that names folders: a copy in which they are absolute, by the configuration's place and variables. */
  withFolders?(absolute: (path: string) => string, layout: Layout): Resolver;
  /** Notes what a call changes in its server: once as it leaves, and once with its reply. */
  learn?(memory: ServerMemory, args: JsonObject, reply?: { readonly text: string; readonly isSuccess: boolean }): void;
  /** For one that needs a library which is slow to load: `resolve` must wait for this. Undefined once it is there. */
  load?(): Promise<void> | undefined;
  /**
   * Throws a ProcuraError for an argument that is not of its kind. Where it cannot tell what an argument touches, it
   * marks the resource `forbidden`, and no grant covers that.
   */
  resolve(args: JsonObject, scope: Scope): Resolved;
}

/** A folder of a container, and where it lies on this machine. A volume lies nowhere. */
export interface Mount {
  readonly inside: string;
  readonly host: string | undefined;
}

/** How a service's server sees files. */
export interface Layout {
  readonly service: string;
  /** Where its relative paths start, as it names that folder. */
  readonly base?: string | undefined;
  /** Present if it has a file system of its own. */
  readonly mounts?: readonly Mount[] | undefined;
}

/** What a gateway has learnt of one running server from the calls that it carried. */
export interface ServerMemory {
  /** The folder that a call has made its base. */
  base?: string | undefined;
  /** The sites that its browser may be showing. */
  pages?: readonly string[] | undefined;
}

export interface Scope {
  readonly memory?: ServerMemory | undefined;
  /** Gives the address of Procura's console. */
  readonly consoleUrl?: (() => string) | undefined;
  readonly tool: { readonly service: string; readonly verbs: Effect['verbs']; readonly resources: readonly Resolver[] };
  /** Procura's configuration, policy, keys and store, as folded segments. */
  readonly ownFiles: readonly Segments[];
  /** Those of them that may not be read either: its keys and its store. */
  readonly privateFiles: readonly Segments[];
  readonly workspace: Workspace;
  /** No grant keeps a coding agent in its project, so each file's effect must say whether it lies outside. */
  readonly hasCodingAgent: boolean;
  /** Give it each resource as it is made. It throws once a call has too many. */
  readonly count: (uri: string) => void;
}

export interface Resolved {
  readonly effects: readonly Effect[];
  /** Arguments as they were checked, such as a path with its links followed. The tool receives these values. */
  readonly rewrites: readonly { readonly path: readonly string[]; readonly value: Json }[];
  /** What a person should read of the argument in the log, such as a command. It holds no secret. */
  readonly summary?: string;
  /** Names the argument's form, such as a statement without its values. An approval stands only for the same form. */
  readonly form?: Resource | undefined;
  /** What a sandbox must open for a command, once it is allowed. */
  readonly steps?: readonly ProgramStep[];
}

export const MAX_RESOURCES = 10_000;

export const tooManyResources = () =>
  refusal('REQUEST_TOO_LARGE', `the call names more than ${MAX_RESOURCES} resources`);
