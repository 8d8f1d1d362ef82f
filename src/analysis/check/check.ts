/** Finds what in a configuration, its policy and its grants cannot work as it is written. */

import { dirname } from 'node:path';
import type { Statement } from '../../core/grants/statement.ts';
import { touchesSecret } from '../../core/request/tool.ts';
import { type Config, findTool, observing } from '../../deployment/config/config.ts';
import { observers } from '../../deployment/config/tenant.ts';
import { loadPolicy } from '../../deployment/policy.ts';
import { walk } from '../../resolve/shape.ts';
import type { Source } from '../../util/document.ts';
import { ProcuraError } from '../../util/errors.ts';
import { fileSource } from '../../util/files.ts';
import { suggest } from '../../util/text.ts';
import { checkApprovers } from './approvers.ts';
import { checkDeclarations } from './declarations.ts';
import { error, type Finding, type Subject, warning } from './finding.ts';
import { canCall } from './granted.ts';
import { checkRules, type Written } from './rules.ts';
import { gatewayRequests, nearestArgument, targetOf, toolsOf } from './target.ts';

export type { Finding };

export function check(subject: Subject): Finding[] {
  const targets = toolsOf(subject.config).map((tool) => targetOf(tool, subject));
  const loaded = load(subject.config);
  return [
    ...checkObserving(subject.config),
    ...checkDeclarations(subject, targets),
    ...('policy' in loaded ? checkRules(loaded, subject, targets) : loaded),
    ...broughtBy(subject.config).flatMap((written) => checkRules(written, subject, targets)),
    ...subject.grants.flatMap((statement) => checkGrant(statement, subject)),
  ];
}

/** A stored tenant's own policy. */
function broughtBy({ tenantPolicy: policy, folder }: Config): Written[] {
  const locate: Source['locate'] = (path) => ['policy', ...path].join('.');
  return policy ? [{ policy, source: { value: JSON.parse(policy.text), locate }, folder }] : [];
}

function checkObserving(config: Config): Finding[] {
  const found = observers(config);
  const { tenant } = config;
  if (config.observe && !found.some((each) => each.tenant === tenant))
    found.unshift({ tenant, place: config.locate(['observe']) });
  return found.map((each) => warning(each.place, observing(each)));
}

function load({ policy, folder, locate }: Config): Written | Finding[] {
  const isFile = typeof policy === 'string';
  try {
    const source: Source = isFile
      ? fileSource(policy, 'POLICY_BUNDLE_INVALID')
      : { value: policy, locate: (path) => locate(['policy', ...path]) };
    const start = isFile ? dirname(policy) : folder;
    return { policy: loadPolicy(source, start), source, folder: start };
  } catch (cause) {
    if (!(cause instanceof ProcuraError)) throw cause;
    // Each reason begins with its place. The file's own name may hold a colon, so it is passed over.
    const file = isFile ? policy : locate([]).replace(/:\d+$/, '');
    return cause.reasons.map(({ detail }) => {
      const end = detail.indexOf(': ', file.length);
      return error(detail.slice(0, end), detail.slice(end + 2));
    });
  }
}

/** Holds the limits of one grant against the declared tools and their schemas. */
export function checkGrant(statement: Statement, subject: Omit<Subject, 'grants'>): Finding[] {
  const { authority_id, limits } = statement;
  const { config } = subject;
  const place = `grant ${authority_id}`;
  const findings = checkApprovers(
    { approvers: limits?.approvers, quorum: statement.approval?.threshold },
    config,
    place,
  );
  const isKnown = (action: string) =>
    findTool(config, action) || gatewayRequests(config).some((each) => each.action === action);
  const named = { tools: limits?.tools ?? [], args: Object.keys(limits?.args ?? {}) };
  for (const [field, actions] of Object.entries(named)) {
    for (const action of actions.filter((each) => !isKnown(each))) {
      const declared = toolsOf(config).map((tool) => tool.action);
      findings.push(
        warning(place, `limits.${field} names ${action}, which is not declared. ${suggest(action, declared)}`),
      );
    }
  }
  for (const { action, verbs, money } of limits?.budgets ? toolsOf(config) : []) {
    if (!canCall(statement, action, verbs) || money || !verbs.includes('transact')) continue;
    const fix = 'Declare its money, or leave it out of limits.tools.';
    findings.push(warning(place, `${action} may move money that no budget counts. ${fix}`));
  }
  for (const [action, bounds] of Object.entries(limits?.args ?? {})) {
    const tool = findTool(config, action);
    if (!tool) continue;
    const { layers } = targetOf(tool, subject);
    for (const name of Object.keys(bounds)) {
      const path = name.split('.');
      const steps = walk(layers, path);
      const names = `limits.args names the argument "${name}" of ${action}`;
      if (touchesSecret(tool, path)) {
        findings.push(error(place, `${names}, which is secret, so no limit may read it. Remove the limit.`));
      } else if (steps.length < path.length) {
        const nearest = nearestArgument(layers, path, steps);
        findings.push(error(place, `${names}, which its schema lacks, so every call is refused. ${nearest}`));
      }
    }
  }
  return findings;
}
