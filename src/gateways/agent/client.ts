/** What Procura must know of one coding agent. A client only translates: it decides nothing. */
import type { AgentTool } from '../../deployment/config/coding-agent.ts';
import type { Subagent } from '../../engine/admin/coding-grants.ts';
import type { Json, JsonObject } from '../../util/json.ts';

export const CLIENT_NAMES = ['claude', 'codex', 'gemini', 'opencode'] as const;

export type ClientName = (typeof CLIENT_NAMES)[number];

/** A built-in tool's call under our name for the tool, with absolute paths. */
export interface BuiltInCall {
  readonly tool: Exclude<AgentTool, 'connect' | 'registry'>;
  readonly args: JsonObject;
}

/** A call that the client will send to `procura mcp`, which decides it. */
export interface WrappedCall {
  readonly service: string;
  readonly args: JsonObject;
}

export type HookEvent = {
  /** The client's session. A sub-agent has its parent's. */
  readonly run: string;
  readonly subagent?: Subagent | undefined;
} & (
  | {
      readonly kind: 'before';
      /** The same in the event that follows the call. */
      readonly id: string;
      readonly call: BuiltInCall | WrappedCall;
      /** The answer `ask` would stop the call until a person says yes, or refuse it. */
      readonly canPrompt: boolean;
    }
  | {
      readonly kind: 'after';
      readonly id: string;
      readonly hasFailed: boolean;
      /** What the tool answered, if the hook can put something else in its place. */
      readonly result?: Json | undefined;
    }
  | { readonly kind: 'end' | 'other' }
);

export type Answer = { readonly kind: 'pass' } | { readonly kind: 'ask' | 'deny'; readonly message: string };

type Environment = Readonly<Record<string, string | undefined>>;

/** Where a client runs. */
export interface Surroundings {
  /** The folder of the configuration. */
  readonly root: string;
  /** The user's own, also when the client is confined. */
  readonly home: string;
  readonly env: Environment;
}

/** What a client needs in the sandbox, which has an empty home folder and no network. Paths start at the home folder. */
export interface Needs {
  /** The addresses of its own API and login, from the user's own settings and never from the project's. */
  readonly hosts: readonly URL[];
  /** What it fetches at each start whatever its settings say, and can do without. The first connection to each is refused unasked. */
  readonly needless?: readonly URL[];
  /** Variables that hold its key, and so would otherwise be removed. */
  readonly keys: readonly string[];
  /** Set, or with undefined removed. */
  readonly env: Environment;
  /** Where the user really has a folder of `shown` and `logins`, since a variable can move it. */
  readonly sources: Readonly<Record<string, string>>;
  /** The user's files and folders that it reads, such as skills. */
  readonly shown: readonly string[];
  /** Files that it gets in place of the user's. A `fixed` one cannot be changed inside. */
  readonly files: readonly { readonly path: string; readonly text: string; readonly fixed?: boolean }[];
  /** The files of its login, as JSON. They are copied in, and back when a token is refreshed. */
  readonly logins: readonly string[];
  /** Folders that last from one run in this project to the next, such as its sessions. They hold nothing that it runs. */
  readonly kept: readonly string[];
  /** Its arguments, with any that make it use our hooks and not start a sandbox of its own. */
  readonly args: readonly string[];
  /** Nobody would see a prompt of its own. */
  readonly isHeadless: boolean;
}

export interface Client {
  readonly name: ClientName;
  /** As its makers write it. */
  readonly title: string;
  /** The folders in which it has its agent write plans and memories, and read long results. */
  notes(where: Surroundings): readonly string[];
  /** Throws if the event is not one of this client's, and the call is then denied. */
  read(event: JsonObject, where: Surroundings): HookEvent;
  /** What the hook prints. For a pass it is nothing, so that the client's own permissions still apply. */
  write(answer: Answer): string;
  /** What the hook prints after a call, to have the model see this in place of the tool's result. */
  replace(result: Json): string;
  /** `home` is the sandbox's home folder. */
  needs(args: readonly string[], where: Surroundings, home: string): Needs;
}
