/**
 * The first process in a sandbox. It starts the program, passes it the signals of the terminal, and makes the ports of
 * the machine's loopback appear on the sandbox's own. It has no more rights than the agent, and is trusted with nothing.
 */
import { spawn } from 'node:child_process';
import { request } from 'node:http';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { connected, currentRun, type Frame, type Opening, readFrames } from '../relay.ts';

const [firstPorts = '', program = '', ...args] = process.argv.slice(2);
const proxy = new URL(process.env.HTTP_PROXY as string);
const forwarded = new Map<number, Server[]>();

function join(one: Socket, other: Socket): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    from.allowHalfOpen = true;
    from
      .on('error', () => to.destroy())
      .on('close', () => to.end())
      .pipe(to);
  }
}

function tunnel(inner: Socket, port: number): void {
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { 'proxy-authorization': `Basic ${login}` };
  const refuse = () => inner.resetAndDestroy();
  inner.on('error', () => {});
  request({ host: '127.0.0.1', port: proxy.port, method: 'CONNECT', path: `localhost:${port}`, headers, agent: false })
    .on('error', refuse)
    .on('connect', ({ statusCode }, outer, head) => {
      if (statusCode !== 200 || inner.destroyed) return void (outer.destroy() && refuse());
      inner.write(head);
      join(inner, outer.setNoDelay());
    })
    .end();
}

/** On macOS the sandbox shares the machine's loopback, so there these find their ports taken. */
async function forward(ports: readonly number[]): Promise<void> {
  for (const [port, servers] of forwarded) {
    if (ports.includes(port)) continue;
    for (const server of servers) server.close();
    forwarded.delete(port);
  }
  const listen = (port: number, host: string) => {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => tunnel(socket, port));
    forwarded.set(port, [...(forwarded.get(port) ?? []), server]);
    return new Promise((resolve) => server.on('error', resolve).listen(port, host, () => resolve(undefined)));
  };
  await Promise.all(
    ports.filter((port) => !forwarded.has(port)).flatMap((port) => [listen(port, '127.0.0.1'), listen(port, '::1')]),
  );
}

// The library starts its end of the proxy beside this process, and does not wait for it.
for (let tries = 0; tries < 200; tries++) {
  if (
    await connected(Number(proxy.port)).then(
      (socket) => socket.destroy(),
      () => false,
    )
  )
    break;
  await sleep(10);
}
await forward(firstPorts.split(',').filter(Boolean).map(Number));

const child = spawn(program, args, { stdio: 'inherit', detached: true });
child.on('exit', (code, signal) => process.exit(code ?? 128 + constants.signals[signal as NodeJS.Signals]));
child.on('error', (error) => {
  process.stderr.write(`procura: ${program} could not be started in the sandbox: ${error.message}\n`);
  process.exit(127);
});

const run = currentRun();
if (run) {
  const open = async (opening: Opening) => {
    const socket = await connected(run.port);
    socket.write(`${JSON.stringify({ ...opening, token: run.token })}\n`);
    return socket;
  };
  const obey = async ({ signal, ports, dial }: Frame) => {
    if (signal && child.pid) process.kill(-child.pid, signal);
    if (ports) await forward(ports);
    if (dial)
      join(
        await open({ kind: 'published', id: dial.id }),
        connect({ port: dial.port, host: 'localhost', autoSelectFamily: true }),
      );
  };
  readFrames(await open({ kind: 'supervise' }), (frame) => void obey(frame).catch(() => {}));
}
