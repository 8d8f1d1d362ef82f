/** What was added to a wrapped entry for its server, which now takes its arguments and variables from the configuration. */
import type { Finding } from '../../../analysis/check/check.ts';
import type { Config } from '../../../deployment/config/config.ts';
import { INHERITED } from '../../../gateways/mcp/upstream/child.ts';
import { listOr, objectOr } from '../../../util/json.ts';
import { readExact } from '../files.ts';
import { OF_THE_GATEWAY } from './client-entry.ts';
import { type Entry, labelOf } from './client-file.ts';
import { originalsOf, wrappedEntries } from './originals.ts';

/** The gateway's own options, with their values. */
const OWN_OPTION = /^--(grant|config|tenant|context|purpose|wait|json)(=|$)/;
const TAKES_VALUE = /^--(grant|config|tenant|context|purpose)$/;

/** The places, among a wrapped entry's arguments, of those that the gateway does not take. */
export function strayArguments({ value }: Entry): number[] {
  const args = listOr(value.args).map(String);
  return [...args.keys()].slice(3).filter((index) => {
    const [before = '', word = ''] = args.slice(index - 1);
    return !OWN_OPTION.test(word) && !TAKES_VALUE.test(before) && !(before === '--wait' && /^\d/.test(word));
  });
}

/** A warning for each kind of addition to an entry of the client's `file`. */
export function straysOf(file: string, entry: Entry, name: string, config: Config, configFile: string): string[] {
  const service = config.services.get(name);
  if (service?.command === undefined) return [];
  // Any part of the configuration may name a variable.
  const text = readExact(configFile);
  const slots = originalsOf(config, file)?.find((each) => each.service === name)?.slots ?? [];
  const variables = Object.entries(objectOr(entry.value.env)).flatMap(([key, value]) => {
    const isUsed = INHERITED.test(key) || OF_THE_GATEWAY.test(key) || text.includes(`\${${key}}`);
    const isKnown = slots.some(({ variable }) => variable === key) || service.env?.[key] === String(value);
    return value === null || isUsed || isKnown ? [] : key;
  });
  const members = variables.map((key) => `${key}: "\${${key}}"`).join(', ');
  return [
    strayArguments(entry).length > 0 &&
      `has arguments that the gateway does not take, so it cannot start. Move them to services.${name}.args.`,
    variables.length > 0 &&
      `sets ${variables.join(' and ')}, which its server does not get. Add ${members} to services.${name}.env.`,
  ].flatMap((each) => (each ? `the entry ${labelOf(entry)} ${each}` : []));
}

/** The same for `check`, of every file that was wrapped. */
export const strayFindings = (config: Config, configFile: string): Finding[] =>
  [...config.services.keys()].flatMap((name) =>
    wrappedEntries(config, name).flatMap(({ file, entry }) =>
      straysOf(file, entry, name, config, configFile).map(
        (message): Finding => ({ severity: 'warning', place: file, message }),
      ),
    ),
  );
