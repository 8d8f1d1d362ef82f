import type { Command } from 'commander';
import { changeOf } from '../../engine/admin/operator.ts';
import type { InspectOptions } from '../../engine/inspection/inspect.ts';
import { stringify } from '../../util/json.ts';
import { act, REFUSED } from '../command.ts';
import { fields } from '../output.ts';

export function addInspect(program: Command): void {
  const command = program
    .command('inspect <grant>')
    .description('make the signed disclosure that a service may have about an agent')
    .requiredOption('--service <name>', 'the verifier')
    .requiredOption('--level <level>', 'I0 to I7', (level) => level.toUpperCase())
    .option('--context <name>', "for I4 and above (default: the grant's own)")
    .option('--purpose <purpose>', 'why it is asked for');
  act<InspectOptions>(command, async (tenant, [grant], options) => {
    const { inspect } = await import('../../engine/inspection/inspect.ts');
    const answer = await inspect(tenant, grant, { ...options, by: changeOf().by });
    if (answer.status !== 'disclosed') {
      const { message, reasonCodes, ceiling, alternatives } = answer;
      const text = () =>
        fields([
          ['Refused', `${message} (${reasonCodes.join(', ')})`],
          ['Ceiling', ceiling],
          ['On offer', alternatives && (alternatives.join(', ') || 'no alternative assurance')],
        ]);
      return { json: answer, text, exitCode: REFUSED };
    }
    const { level, service, terms, content } = answer.disclosure;
    const parts = Object.entries(content).map(([part, value]): [string, string] => [part, stringify(value)]);
    const text = () =>
      fields([
        ['level', `${level}, for ${service}`],
        ['terms', stringify(terms)],
        ...parts,
        ['signature', 'printed with --json'],
      ]);
    return { json: answer.disclosure, text };
  });
}
