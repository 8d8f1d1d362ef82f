/** Obligations that nothing meets, and hints that nothing gives. */

import { AGENT_SERVICE } from '../../deployment/config/coding-agent.ts';
import type { Config } from '../../deployment/config/config.ts';
import { error, type Finding, listed, type Place, warning } from './finding.ts';
import type { Selection } from './selection.ts';

export function* unsupplied(selection: Selection, config: Config, at: Place): Generator<Finding> {
  const { stated, reads, when } = selection.rule;
  const served = listed(gatewaysOf(selection, config));

  for (const [index, name] of (stated.obligations ?? []).entries()) {
    const [source, place] = [config.obligations.get(name), at('obligations', index)];
    const fix = `Give it a url under obligations in the configuration`;
    if (!source) {
      const other = `If your own code meets it, write ${name}: host there`;
      yield error(place, `nothing meets the obligation "${name}", so these calls are refused. ${fix}. ${other}.`);
    } else if (source === 'host' && served) {
      yield warning(place, `only a host meets "${name}", so the gateway for ${served} refuses these calls. ${fix}.`);
    }
  }

  // The code around the library needs no declaration to give a hint.
  const hints = served ? reads.flatMap(([variable, name]) => (variable === 'hints' && name) || []) : [];
  for (const name of new Set(hints.filter((each) => !config.hints.has(each)))) {
    const fix = 'Give it a url or hosts under hints in the configuration.';
    const isInWhen = when?.reads.some(([variable, each]) => variable === 'hints' && each === name);
    yield error(at(isInWhen ? 'when' : 'unless'), `nothing gives the gateway for ${served} the hint "${name}". ${fix}`);
  }
}

/** The services that a rule selects, and whose calls Procura takes with no host's code around it. */
function gatewaysOf({ targets, gateway }: Selection, { services, hasCodingAgent }: Config): string[] {
  const actions = [...targets.map(({ tool }) => tool.action), ...gateway.map(({ action }) => action)];
  return [...new Set(actions.map((action) => action.slice(0, action.indexOf('/'))))].filter((name) => {
    const { command, url, api } = services.get(name) ?? {};
    return command ?? url ?? api ?? (hasCodingAgent && name === AGENT_SERVICE);
  });
}
