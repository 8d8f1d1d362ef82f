// Runs in the sandbox whatever a test tells it to.
import { execFile } from 'node:child_process';
import { createInterface } from 'node:readline';

for await (const line of createInterface({ input: process.stdin })) {
  const { id, command, input } = JSON.parse(line);
  const child = execFile('bash', ['-c', command], (error, stdout, stderr) =>
    console.log(JSON.stringify({ id, code: error?.code ?? 0, stdout, stderr, output: stdout + stderr })),
  );
  child.stdin.on('error', () => {}).end(input);
}
process.exit();
