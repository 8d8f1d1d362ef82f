/** `{ path: ARGUMENT }`: a file or folder of this machine, with its links followed. */
import * as z from 'zod';
import type { Resolver } from '../../core/request/resolver.ts';
import { argumentPath, strict } from '../../util/fields.ts';
import { locatePath } from '../file.ts';
import { locatorOptions, resolverOf } from './locator.ts';

const entry = strict({ path: argumentPath, base: z.string().optional(), ...locatorOptions });

const pathResolver = ({ path: argument, base, ...options }: z.output<typeof entry>): Resolver => ({
  ...resolverOf({
    kind: 'path',
    argument,
    base,
    shape: { parts: ['file:', ''], deep: true },
    locate: locatePath,
    ...options,
  }),
  withFolders: (absolute) => pathResolver({ path: argument, base: base && absolute(base), ...options }),
});

export const path = entry.transform(pathResolver);
