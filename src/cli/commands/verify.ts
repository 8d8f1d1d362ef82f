import type { Command } from 'commander';
import { messageOf, refusal } from '../../util/errors.ts';
import { readText } from '../../util/files.ts';
import { parseJson, stringify } from '../../util/json.ts';
import type { Disclosure, VerifierOptions } from '../../verifier.ts';
import { namedTenant, REFUSED, type Result, show } from '../command.ts';
import { fields } from '../output.ts';

interface Flags {
  keys: string;
  service: string;
  receipt?: boolean;
  purpose?: string;
  training?: boolean;
}

const MAX_NESTING = 1000;

/** For a service that is given disclosures or receipts. It needs no configuration and no store. */
export function addVerify(keys: Command): void {
  const command = keys
    .command('verify <file>')
    .description("check a disclosure and its terms, or a call's signed receipt, and print what it says")
    .requiredOption('--keys <file>', 'what "keys public" prints, or the URL of a server\'s jwks.json')
    .requiredOption('--service <name>', 'the verifier')
    .option('--receipt', 'the file holds the receipt that came with a call')
    .option('--purpose <purpose>', 'what the disclosure is read for')
    .option('--training', 'it is read to train a model');
  command.action(async (file: string, flags: Flags) => show(command, await verify(file, flags, namedTenant(command))));
}

async function verify(file: string, flags: Flags, tenant: string | undefined): Promise<Result> {
  const { VerificationError, Verifier } = await import('../../verifier.ts');
  const { keys, service } = flags;
  const verifier = reading('--keys', () => {
    const given = /^https?:\/\//.test(keys) ? keys : JSON.parse(readText(keys));
    return new Verifier({ keys: given as VerifierOptions['keys'], service, tenant });
  });
  const signed = reading(file, () => {
    const text = readText(file).trim();
    return text.startsWith('{') ? (parseJson(text, MAX_NESTING) as unknown as Disclosure) : text;
  });
  try {
    if (flags.receipt) return verified(await verifier.receipt(signed as string));
    const disclosure = await verifier.disclosure(signed);
    const { level, grant, terms } = disclosure;
    return verified({ level, grant, terms, content: disclosure.read(flags) });
  } catch (error) {
    if (!(error instanceof VerificationError)) throw error;
    const { code, message } = error;
    const text = () => fields([['Refused', `${message} (${code})`]]);
    return { json: { verified: false, code, message }, text, exitCode: REFUSED };
  }
}

function verified(said: object): Result {
  const lines = Object.entries(said).map(([name, value]): [string, string] => [
    name,
    typeof value === 'string' ? value : stringify(value),
  ]);
  return { json: { verified: true, ...said }, text: () => fields([['Verified', 'yes'], ...lines]) };
}

function reading<T>(what: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `${what} cannot be read: ${messageOf(error)}`);
  }
}
