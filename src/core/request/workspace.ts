/** What a resolver can learn of the place where an agent works. Paths are absolute, with their links followed. */
export interface Workspace {
  /** The project's folder. */
  readonly root: string;
  readonly home: string;
  /** The call runs in Procura's sandbox. */
  readonly isConfined: boolean;
  /** Whether it is the agent's to use: the project and the temporary folder, and for reading, the system and toolchains. */
  isInside(path: string, access: 'read' | 'write'): boolean;
  /** Whether it could be deleted or reverted with no work lost: it is absent, unmodified, build output, or the agent's own. */
  isRecoverable(path: string): boolean;
  /** Whether the policy denies reading it. It need not exist. */
  isSecret(path: string): boolean;
  /** The same, where no sandbox hides it. */
  isExposedSecret(path: string): boolean;
  /** Those that lie below a folder, Procura's keys and store included. Undefined if the folder is too large to search. */
  exposedSecretsIn(folder: string): readonly string[] | undefined;
  /** What git prints in a folder, by default the project's, with none of the project's code run. Undefined if it fails or is slow. */
  git(args: readonly string[], cwd?: string): string | undefined;
  /** A command with the credentials in it hidden. */
  mask(command: string): string;
  /** Who answers at a port of `localhost`: one of the agent's own processes, Procura, or something else. */
  listenerAt(port: number): 'agent' | 'procura' | 'other';
}
