import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Config, Service } from '../deployment/config/config.ts';
import type { Opening } from '../deployment/deployment.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { currentRun } from '../gateways/agent/relay.ts';
import { messageOf, refusal } from '../util/errors.ts';
import { CONFIG_FILE, findConfig } from '../util/project.ts';
import { suggest, warn } from '../util/text.ts';
import { DAY_MS, parseDuration, SECOND_MS } from '../util/time.ts';
import { print, printJson } from './output.ts';

export const REFUSED = 1;
export const MISUSED = 2;

interface Globals {
  config?: string;
  tenant?: string;
  json?: boolean;
}

export const namedTenant = (command: Command): string | undefined => command.optsWithGlobals<Globals>().tenant;

export const namedConfig = (command: Command): string | undefined =>
  command.optsWithGlobals<Globals>().config ?? (process.env.PROCURA_CONFIG || undefined);

export function configFile(command: Command): string {
  const found = namedConfig(command) ?? findConfig('.') ?? CONFIG_FILE;
  if (currentRun()?.config === resolve(found))
    throw refusal(
      'ACTION_NOT_ALLOWED',
      "Procura's commands are a person's, and this is the agent's sandbox.\nRun it in another terminal.",
    );
  return found;
}

/** Each command loads only the modules that it needs, so that a gateway starts quickly. */
export async function configOf(command: Command): Promise<Config> {
  const file = configFile(command);
  if (!existsSync(file)) {
    throw refusal(
      'CONFIGURATION_INVALID',
      `${resolve(file)}: no such file\nDraft a configuration with "procura init -- COMMAND", or name one with --config.`,
    );
  }
  return configIn(file, namedTenant(command));
}

/** A tenant other than the configuration's own may live in the store. */
export async function configIn(file: string | object, tenant: string | undefined): Promise<Config> {
  const { loadConfig, loadShared } = await import('../deployment/config/config.ts');
  if (tenant === undefined) return loadConfig(file);
  return (await import('../deployment/register.ts')).findTenant(loadShared(file), tenant);
}

export const wantsJson = (command: Command): boolean => command.optsWithGlobals<Globals>().json === true;

export async function withTenant<T>(
  config: Config,
  work: (tenant: Tenant) => Promise<T>,
  opening?: Opening,
): Promise<T> {
  const { openTenant } = await import('../deployment/tenant.ts');
  const tenant = await openTenant(config, opening);
  try {
    return await work(tenant);
  } finally {
    await tenant.store.close();
  }
}

/** What a command gives back: the same result for programs and for people. */
export interface Result {
  readonly json: unknown;
  text(): string | Promise<string>;
  /** For standard error, after the result, where a long table does not scroll them away. */
  readonly warnings?: readonly string[];
  readonly exitCode?: number;
}

export async function show(command: Command, result: Result): Promise<void> {
  await (wantsJson(command) ? printJson(result.json) : print(await result.text()));
  for (const warning of result.warnings ?? []) warn(warning);
  process.exitCode = result.exitCode;
}

/** `args` are the command's positional arguments. */
export type Work<Options> = (tenant: Tenant, args: [string, string], options: Options) => Promise<Result | undefined>;

export async function perform<Options>(command: Command, work: Work<Options>, tenant: Tenant): Promise<void> {
  const result = await work(tenant, command.processedArgs as [string, string], command.opts() as Options);
  if (result) await show(command, result);
}

/** Gives a command its work. */
export function act<Options>(command: Command, work: Work<Options>, opening?: Opening): void {
  command.action(async () => withTenant(await configOf(command), (tenant) => perform(command, work, tenant), opening));
}

export function serviceNamed({ services }: Config, name: string): Service {
  const service = services.get(name);
  if (service) return service;
  throw refusal(
    'CONFIGURATION_INVALID',
    `the configuration has no service "${name}".\n${suggest(name, [...services.keys()])}`,
  );
}

export function durationFlag(flag: string, text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `${flag}: ${messageOf(error)}`);
  }
}

export interface ReasonFlag {
  reason?: string;
}

export const withReason = (command: Command): Command => command.option('--reason <text>', 'why, for the evidence');

/** Collects an option that may be repeated. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** The same, where each value may also be a list with commas. */
export const listed = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(/[\s,]+/).filter(Boolean),
];

/** The number of an item of a batch. */
export const numbered = (text: string): number => (/^\d+$/.test(text) ? Number(text) : NaN);

export const sharedOf = async (command: Command): Promise<Config> =>
  (await import('../deployment/config/config.ts')).loadShared(configFile(command));

/** Just under the minute after which the official MCP clients give up on a call. */
const USUAL_WAIT_MS = 50 * SECOND_MS;

export const WAIT_OPTION = [
  '--wait [duration]',
  'hold a call that needs approval for this long (50s if left out), and go on once it is approved',
] as const;

/** Zero for no wait. A number without a unit is seconds. */
export function waitFlag(given: string | true | undefined): number {
  if (given === true) return USUAL_WAIT_MS;
  const text = given?.trim() ?? '0';
  if (/^0+s?$/.test(text)) return 0;
  const waitMs = durationFlag('--wait', /^\d+(\.\d+)?$/.test(text) ? `${text}s` : text);
  if (waitMs > DAY_MS) throw refusal('ARGUMENTS_INVALID', '--wait must be 24h at most');
  return waitMs;
}
