import { refusal } from './errors.ts';

export const ENV_REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;

const lent = new Map<string, Readonly<Record<string, string>>>();

/** Makes a tenant's secrets stand behind `${NAME__SCOPE}`. They stay out of the environment, which children inherit. */
export const lendVariables = (scope: string, values: Readonly<Record<string, string>>): void =>
  void lent.set(scope, values);

export function variable(name: string): string | undefined {
  const at = name.lastIndexOf('__');
  const values = at > 0 ? lent.get(name.slice(at + 2)) : undefined;
  return values ? values[name.slice(0, at)] : process.env[name];
}

/** Fills each `${NAME}` from the environment. It runs when a value is needed, so approving needs no bank key. */
export function expand(text: string): string {
  return text.replace(ENV_REFERENCE, (_, name: string) => {
    const value = variable(name);
    if (value !== undefined) return value;
    throw refusal(
      'CONFIGURATION_INVALID',
      `the configuration needs the environment variable ${name}, which is not set`,
    );
  });
}

export const expandValues = (values: Readonly<Record<string, string>> = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, expand(value)]));
