/** The host of a project's hooks where there is no sandbox. It leaves when it is not needed, and the next hook starts another. */
import { once } from 'node:events';
import { existsSync, rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { channel } from './channel.ts';
import { Host } from './host.ts';
import type { Inbox } from './notifier.ts';
import { Opened } from './opened.ts';
import { connected } from './relay.ts';

const IDLE_MS = 2 * MINUTE_MS;

const inodeOf = (socket: string) => statSync(socket, { throwIfNoEntry: false })?.ino;

/** `socket` is a name in the working folder, which only this user can enter. */
export async function serveHooks(socket: string, file: string, inbox: Inbox): Promise<void> {
  const host = new Host({ opened: new Opened(file), inbox });
  let [open, lastUsedAtMs] = [0, Date.now()];
  const server = channel(async (opening, peer) => {
    if (opening.kind !== 'hook') throw new Error('only a sandbox has those');
    open++;
    await host.hook(opening, peer).finally(() => {
      [open, lastUsedAtMs] = [open - 1, Date.now()];
    });
  });
  const rival = await connected(socket).catch(() => rmSync(socket, { force: true }));
  if (rival) return void rival.destroy();
  await once(server.listen(socket), 'listening');
  const inode = inodeOf(socket);
  process.stdout.on('error', () => {}).write('\n');

  const isWanted = () =>
    inodeOf(socket) === inode && existsSync(file) && (Date.now() - lastUsedAtMs < IDLE_MS || host.isAwaited);
  while (open > 0 || isWanted()) await sleep(SECOND_MS);
  // Closing the server would remove the name even if it is another host's by now.
  if (inodeOf(socket) === inode) rmSync(socket);
  do await sleep(100);
  while (open > 0);
  await host.close();
  process.exit();
}
