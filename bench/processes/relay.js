/** The least that a stdio gateway could do: it starts a server, and passes each line on unread. */
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const [command, ...args] = process.argv.slice(2);
const server = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });

const relay = (input, output) => createInterface({ input }).on('line', (line) => output.write(`${line}\n`));

relay(process.stdin, server.stdin).on('close', () => server.stdin.end());
relay(server.stdout, process.stdout);
