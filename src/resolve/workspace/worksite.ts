/** The workspace of an agent on this machine. */

import { readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type Resource, resourceAt, type Segments } from '../../core/grants/resource.ts';
import type { Workspace } from '../../core/request/workspace.ts';
import { readUntrusted } from '../../util/files.ts';
import { git } from '../../util/git.ts';
import { secretsInFile, secretsOfEnvironment } from '../../util/secret-values.ts';
import { maskedCommand } from '../../util/secrets.ts';
import { aliasesByContent, isUnderAny } from '../file.ts';
import { fileSegments, isWithin } from '../paths.ts';
import { Changes } from './changes.ts';
import { Places } from './places.ts';
import { isRecoverable } from './recoverable.ts';
import { Search } from './search.ts';

/** A shorter value could be a part of a command, which a mask must not hide from an approver. */
const MIN_SECRET_LENGTH = 8;

/** What only the host of a coding agent knows of a call. */
export interface AgentSetting {
  /** Present in a sandbox. */
  readonly hides?: ((path: string) => boolean) | undefined;
  /** Whether the agent made or last changed a file, with no work of a person's in it. */
  readonly isAgentsWork?: ((file: string) => boolean) | undefined;
  /** Besides the project: the folders in which the client keeps its agent's notes. */
  readonly notes?: readonly string[] | undefined;
  readonly listenerAt?: Workspace['listenerAt'] | undefined;
}

/** A project's folder under one policy. It touches no file until a resolver asks. */
export class Worksite {
  readonly #root: string;
  readonly #privateFiles: readonly Segments[];
  readonly #isDenied: (file: Resource) => boolean;
  readonly #secrets = new Search((path, isFolder) => (isFolder ? this.#isPrivate(path) : this.isSecret(path)));
  #places: Places | undefined;

  /** `isDenied` says whether the policy keeps the agent from reading a file. */
  constructor(root: string, privateFiles: readonly Segments[], isDenied: (file: Resource) => boolean) {
    this.#root = root;
    this.#privateFiles = privateFiles;
    this.#isDenied = isDenied;
  }

  get places(): Places {
    this.#places ??= new Places(this.#root, homedir());
    return this.#places;
  }

  #isPrivate(path: string): boolean {
    return isUnderAny(this.#privateFiles, path);
  }

  isSecret(path: string): boolean {
    return (
      this.#isPrivate(path) || this.#isDenied({ ...resourceAt(fileSegments(path)), aliases: aliasesByContent(path) })
    );
  }

  /** Files, and Procura's own folders whole. Undefined if the folder is too large to search. */
  secretsIn(folder: string): string[] | undefined {
    return this.#secrets.below(folder);
  }

  /** The credentials in this process's environment and in the project's `.env` files, longest first. */
  secretValues(): string[] {
    const { root } = this.places;
    const files = readdirSync(root).filter((name) => /(^|\.)env($|\.)/.test(name) && this.isSecret(join(root, name)));
    const ofFiles = files.flatMap((name) => secretsInFile(name, readUntrusted(join(root, name)) ?? ''));
    const values = [...secretsOfEnvironment(), ...ofFiles].flatMap(({ value, after }) =>
      after === undefined && value.length >= MIN_SECRET_LENGTH && !/\s/.test(value) ? value : [],
    );
    return [...new Set(values)].sort((a, b) => b.length - a.length);
  }

  workspace({
    hides,
    notes = [],
    isAgentsWork = () => false,
    listenerAt = () => 'other',
  }: AgentSetting = {}): Workspace {
    const site = this;
    const changes = new Changes();
    let values: string[] | undefined;
    return {
      get root() {
        return site.places.root;
      },
      get home() {
        return site.places.home;
      },
      isConfined: hides !== undefined,
      isInside: (path, access) => notes.some((folder) => isWithin(folder, path)) || this.places.isInside(path, access),
      isRecoverable: (path) => isRecoverable(path, this.places.root, isAgentsWork, changes),
      isSecret: (path) => this.isSecret(path),
      isExposedSecret: (path) => this.isSecret(path) && !hides?.(path),
      exposedSecretsIn: (folder) => (hides?.(folder) ? [] : this.secretsIn(folder)?.filter((path) => !hides?.(path))),
      git: (args, cwd = this.places.root) => git(cwd, args),
      mask: (command) => {
        values ??= this.secretValues();
        return maskedCommand(command, values);
      },
      listenerAt,
    };
  }
}
