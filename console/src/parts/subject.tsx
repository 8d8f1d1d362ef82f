import { readable } from '../../../src/core/records/readable.ts';
import { useSession } from '../lib/session.ts';
import { Text } from './text.tsx';
import { Chips } from './value.tsx';

function useReadable(uris: readonly string[]): string[] {
  const { project } = useSession();
  return uris.map((uri) => readable(uri, project));
}

export const Resources = ({ uris }: { uris: readonly string[] }) => <Chips items={useReadable(uris)} />;

/** What a call is about, for a row of a list. */
export function Subject({ command, resources }: { command?: string | undefined; resources: readonly string[] }) {
  const names = useReadable(resources);
  return command === undefined ? <Text>{names.join(', ')}</Text> : <Text mono>{`$ ${command}`}</Text>;
}

/** It is never folded, since any part of it could be the one that matters. */
export function CommandLine({ command }: { command: string | undefined }) {
  if (command === undefined) return null;
  return (
    <figure className="code command" aria-label="Command">
      <Text mono>{command}</Text>
    </figure>
  );
}
