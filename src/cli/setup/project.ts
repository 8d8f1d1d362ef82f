/** Writes drafts into a configuration and the files beside it. */
import { existsSync, lstatSync, rmSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { fixturesBeside, fixturesDocument, readFixtures } from '../../analysis/fixture.ts';
import { testPolicy } from '../../analysis/test.ts';
import type { Policy } from '../../core/policy/compile.ts';
import { rulesAskingFor } from '../../core/policy/starter.ts';
import { AGENT_SERVICE } from '../../deployment/config/coding-agent.ts';
import { type Config, findTool, loadShared, type Service } from '../../deployment/config/config.ts';
import { loadPolicy } from '../../deployment/policy.ts';
import { ROUTINE } from '../../resolve/guess/verbs.ts';
import { conform, objectSource } from '../../util/document.ts';
import { ProcuraError } from '../../util/errors.ts';
import { fileSource } from '../../util/files.ts';
import { append, comment, entries, indented, inline } from '../../util/yaml.ts';
import { invalid, readExact, writeWhole } from './files.ts';
import { type DraftedFixture, fixturesOf } from './fixtures.ts';
import { dependsOnCall, grantOf, rulesOf, STARTER_POLICY } from './starter.ts';
import { type DraftedService, type DraftedTool, linesOfTool } from './tool.ts';
import { addToList, fileOf, replaceScalar } from './yaml.ts';

export interface Written {
  readonly created: string[];
  readonly changed: string[];
}

/** What was drafted for one service. */
export interface Declared {
  readonly service: string;
  readonly tools: {
    name: string;
    verbs: readonly string[];
    guessedFrom: string;
    asks: string[];
    dependsOnCall?: boolean;
  }[];
  readonly warnings: string[];
  readonly awaitsLogin?: true;
}

export interface Added extends Declared {
  readonly grant: string;
  readonly grantFile: string;
  readonly folders: readonly string[];
}

/** The flags that `wrap` and `init` share. */
export interface Drafting {
  readonly observe?: boolean;
  readonly profiles?: boolean;
}

const isTaken = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** `wanted`, or the first of `wanted-2`, `wanted-3` and so on that is free. */
export function firstFree(wanted: string, taken: (name: string) => boolean): string {
  let name = wanted;
  for (let count = 2; taken(name); count++) name = `${wanted}-${count}`;
  return name;
}

export class Project {
  readonly file: string;
  readonly root: string;
  readonly usesProfiles: boolean;
  readonly written: Written = { created: [], changed: [] };
  /** What each file held before the change under way. */
  readonly #undo = new Map<string, string | undefined>();
  readonly #observes: boolean;

  constructor(file: string, { observe: observes = false, profiles = true }: Drafting = {}) {
    this.file = resolve(file);
    this.root = dirname(this.file);
    this.usesProfiles = profiles;
    this.#observes = observes;
    const { config } = this;
    if (observes && config && !config.observe && config.services.size > 0)
      throw invalid(
        `--observe would stop enforcement for every service of ${file}.\nIf you mean that, write "observe: true" there.`,
      );
  }

  get config(): Config | undefined {
    return existsSync(this.file) ? loadShared(this.file) : undefined;
  }

  grantFile(service: string): string {
    return join(this.root, 'grants', `${service}.yaml`);
  }

  /** A name near `wanted` that no service, grant file or one of `others` has. */
  freeName(wanted: string, others: readonly string[] = []): string {
    const names = [...(this.config?.services.keys() ?? []), ...others].map((name) => name.toLowerCase());
    const valid =
      wanted
        .normalize('NFKD')
        .replace(/\p{M}/gu, '')
        .replace(/[^\w.-]+/g, '-')
        .replace(/^[\W_]+|\W+$/g, '')
        .slice(0, 48) || 'server';
    return firstFree(valid, (name) => names.includes(name.toLowerCase()) || isTaken(this.grantFile(name)));
  }

  /** Makes sure of a configuration and a policy. */
  begin(): void {
    this.#atomically(() => this.#begin());
  }

  /** Makes sure that they guard a coding agent. */
  beginCoding(): void {
    if (this.config?.hasCodingAgent) return;
    this.#atomically(() => {
      const { file } = this;
      this.#begin();
      const stated = this.#stated();
      if (stated.coding_agent !== undefined)
        this.#write(file, replaceScalar(file, readExact(file), ['coding_agent'], true));
      else this.#append(file, [], [`coding_agent: true ${comment("guards the agent's own shell, reads and edits")}`]);
      if (stated.explain === undefined)
        this.#append(file, [], [`explain: true ${comment('tells the agent which rule stopped it')}`]);
      this.#takeStarter(AGENT_SERVICE, undefined);
    });
  }

  /** Declares a service under the starter rules. If any of it fails, every file is as it was. */
  declare(service: DraftedService): Declared {
    return this.#atomically(() => this.#declare(service));
  }

  /** The same, with fixtures and a grant of its own. */
  add(service: DraftedService): Added {
    return this.#atomically(() => {
      const declared = this.#declare(service);
      declared.warnings.push(...this.#addFixtures(service, loadShared(this.file)));
      const grantFile = this.grantFile(service.name);
      this.#write(grantFile, grantOf(service, grantFile, this.root, Date.now()));
      return { ...declared, grant: service.name, grantFile, folders: service.folders };
    });
  }

  /** Declares the tools of a service that has none, as its first login shows them. */
  addTools(service: DraftedService, withFixtures: boolean): Declared {
    return this.#atomically(() => {
      this.#begin();
      const path = ['services', service.name];
      const { guessed, pins } = linesOfTools(service);
      this.#append(this.file, path, entries({ profile: Object(service.settings).profile }));
      this.#append(this.file, [...path, 'tools'], guessed);
      this.#append(this.file, [...path, 'pins'], pins);
      const declared = this.#govern(service);
      if (withFixtures) declared.warnings.push(...this.#addFixtures(service, loadShared(this.file)));
      return declared;
    });
  }

  /** Declares one more tool of a service. */
  addTool(service: string, tool: DraftedTool): void {
    this.#atomically(() => {
      this.#append(this.file, ['services', service, 'tools'], linesOfTool(tool));
      const rules = rulesOf({ name: service, tools: [tool] });
      if (rules.length > 0) this.#takeStarter(service, undefined, rules);
      loadShared(this.file);
    });
  }

  /** Changes the configuration's text, unless that would break it. */
  edit(change: (text: string) => string): void {
    this.#atomically(() => {
      this.#write(this.file, change(readExact(this.file)));
      loadShared(this.file);
    });
  }

  /** Drafts a grant for a service that somebody else declared, with the verbs that they gave it. */
  addGrant(draft: DraftedService, { name, tools }: Service): void {
    const declared = draft.tools.flatMap((tool) => {
      const verbs = tools.get(tool.name)?.verbs;
      return verbs ? { ...tool, declared: { ...tool.declared, verbs } } : [];
    });
    const file = this.grantFile(name);
    this.#atomically(() => this.#write(file, grantOf({ ...draft, tools: declared }, file, this.root, Date.now())));
  }

  #begin(): void {
    const { file, root } = this;
    if (!existsSync(file)) {
      this.#write(
        file,
        fileOf('config', root, root, [
          comment(
            'What each tool does and touches. With "changes: ask", a new or changed tool asks. Else it is refused.',
          ),
          comment('The verbs are guesses, and the policy rests on them: read them, then run "procura check".'),
          comment('"procura check --accept" declares a new tool, and pins a changed one anew.'),
          'version: 1',
        ]),
      );
    }
    const stated = this.#stated();
    if (this.#observes && stated.observe === undefined)
      this.#append(
        file,
        [],
        [`observe: true ${comment('NOTHING IS STOPPED by grants or rules. Remove this line to enforce.')}`],
      );
    if (stated.policy === undefined) {
      // A policy.yaml that the configuration does not name is somebody else's.
      const stem = firstFree('policy', (name) =>
        [`${name}.yaml`, `${name}.test.yaml`].some((each) => isTaken(join(root, each))),
      );
      this.#append(file, [], entries({ policy: `${stem}.yaml` }));
    }
    const { policy } = loadShared(file);
    if (typeof policy !== 'string' || existsSync(policy)) return;
    this.#write(policy, fileOf('policy', root, dirname(policy), STARTER_POLICY));
  }

  #stated(): Record<string, unknown> {
    return fileSource(this.file, 'CONFIGURATION_INVALID').value as Record<string, unknown>;
  }

  #declare(service: DraftedService): Declared {
    const { name, settings, tools } = service;
    const awaitsLogin = tools.length === 0 && Boolean(Object(settings).oauth);
    this.#begin();
    const { guessed, pins } = linesOfTools(service);
    const members = [
      ...entries(settings),
      ...(guessed.length > 0 ? ['tools:'] : pins.length > 0 || awaitsLogin ? [] : ['tools: {}']),
      ...indented(guessed),
      ...(pins.length > 0 ? ['pins:', ...indented(pins)] : []),
    ];
    this.#append(this.file, ['services'], [`${inline(name)}:`, ...indented(members)]);
    return { ...this.#govern(service), ...(awaitsLogin && { awaitsLogin }) };
  }

  /** Puts a declared service under the starter rules. */
  #govern(service: DraftedService): Declared {
    const { name, tools, warnings } = service;
    const isRoutine = tools.some(({ declared }) => declared.verbs.some((verb) => ROUTINE.includes(verb)));
    this.#takeStarter(name, tools.some(dependsOnCall) ? undefined : isRoutine ? ROUTINE : [], rulesOf(service));
    return {
      service: name,
      tools: tools.map((tool) => ({
        name: tool.name,
        verbs: tool.profiled?.verbs ?? tool.declared.verbs,
        guessedFrom: tool.basis,
        asks: rulesAskingFor(tool.declared.verbs),
        ...(dependsOnCall(tool) && { dependsOnCall: true }),
      })),
      warnings: [
        ...warnings,
        ...tools.flatMap((tool) => tool.warnings.map((warning) => `${name}/${tool.name} ${warning}.`)),
        ...(this.config?.bundleKeys ? ['the new rules apply once you sign and release the policy.'] : []),
      ],
    };
  }

  /** The starter rules only restrict, so under `default: deny` the `routine` verbs are allowed too. Undefined is all. */
  #takeStarter(service: string, routine: readonly string[] | undefined, own: readonly object[] = []): void {
    const config = loadShared(this.file);
    const [file, path] = typeof config.policy === 'string' ? [config.policy, []] : [this.file, ['policy']];
    const policy = policyOf(config);
    const { starter } = Object(file === this.file ? config.policy : fileSource(file, 'CONFIGURATION_INVALID').value);
    if (![starter].flat().includes(service))
      this.#write(file, addToList(file, readExact(file), [...path, 'starter'], service));
    const allowing = { name: `${service}-routine`, tools: [`${service}/*`], verbs: routine, effect: 'allow' };
    const rules = [...(policy.default === 'deny' && routine?.length !== 0 ? [allowing] : []), ...own];
    const lacking = rules.filter((rule) => !policy.rules.some(({ stated }) => stated.name === Object(rule).name));
    this.#append(
      file,
      [...path, 'rules'],
      lacking.map((rule) => `- ${inline(rule)}`),
    );
    // A draft that breaks the policy is not kept.
    policyOf(loadShared(this.file));
  }

  /** Keeps one of each kind that holds. The rest meet a rule that was there before, or have a schema that a sample does not fit. */
  #addFixtures(service: DraftedService, config: Config): string[] {
    const file = fixturesBeside(config.policy, this.root);
    const folder = dirname(file);
    const names = new Set(existsSync(file) ? readFixtures([file]).map(({ name }) => name) : []);
    // A made-up statement shows nothing, and is not worth the wait for its parser.
    const waits = (tool: string) => findTool(config, tool)?.resources.some(({ load }) => load);
    const drafts = fixturesOf(service, this.root, folder).filter(({ name, tool }) => !names.has(name) && !waits(tool));
    const { fixtures } = conform(objectSource({ fixtures: drafts }, file), fixturesDocument, 'CONFIGURATION_INVALID');
    const placed = fixtures.map((fixture) => ({ ...fixture, place: file, folder }));
    const results = testPolicy(policyOf(config), placed, config, Date.now()).fixtures;
    const passing = drafts.filter((_, index) => !results[index]?.problem);
    const kindOf = ({ expect, rule, code }: DraftedFixture) => `${expect} ${rule ?? code}`;
    const kinds = new Map(passing.toReversed().map((draft) => [kindOf(draft), draft]));
    const lines = passing.filter((draft) => kinds.get(kindOf(draft)) === draft).map((draft) => `- ${inline(draft)}`);
    if (lines.length > 0 && !existsSync(file)) {
      const about = comment(`Calls, and what the policy should say of each. "procura policy test" runs them.`);
      this.#write(file, fileOf('fixtures', this.root, folder, [about, 'fixtures:']));
    }
    if (lines.length > 0) this.#append(file, ['fixtures'], lines);
    return results
      .filter(({ problem, reasonCodes }) => problem && !reasonCodes.includes('ARGUMENTS_INVALID'))
      .map(({ name, problem }) => `${basename(file)} has no fixture "${name}": ${problem}.`);
  }

  #append(file: string, path: readonly string[], lines: readonly string[]): void {
    if (lines.length > 0) this.#write(file, append(file, readExact(file), path, lines));
  }

  #write(file: string, text: string): void {
    if (!this.#undo.has(file)) this.#undo.set(file, existsSync(file) ? readExact(file) : undefined);
    writeWhole(file, text);
  }

  #atomically<T>(work: () => T): T {
    this.#undo.clear();
    try {
      const result = work();
      const { created, changed } = this.written;
      for (const [file, before] of this.#undo)
        if (![...created, ...changed].includes(file)) (before === undefined ? created : changed).push(file);
      return result;
    } catch (error) {
      for (const [file, before] of this.#undo)
        before === undefined ? rmSync(file, { force: true }) : writeWhole(file, before);
      throw error instanceof ProcuraError ? invalid(`${error.message}\nThe draft was not written.`) : error;
    }
  }
}

/** A tool that a profile declares needs only its pin. */
const linesOfTools = ({ tools }: DraftedService) => ({
  guessed: tools.filter(({ profiled }) => !profiled).flatMap(linesOfTool),
  pins: tools.flatMap(({ name, declared, profiled }) =>
    profiled && declared.pin ? entries({ [name]: declared.pin }) : [],
  ),
});

const policyOf = ({ policy, folder }: Config): Policy =>
  typeof policy === 'string'
    ? loadPolicy(fileSource(policy, 'CONFIGURATION_INVALID'), dirname(policy))
    : loadPolicy(objectSource(policy, 'policy'), folder);
