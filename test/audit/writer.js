// A process that pays and signs until it is told to stop. It sends each checkpoint to its parent.
import { appendFileSync } from 'node:fs';
import { open } from '../../dist/index.js';

const procura = await open('procura.yaml');
const pay = procura.guard('bank/pay', (_, { decisionId }) => appendFileSync('effects.txt', `${decisionId}\n`));
let invoices = 0;
const payment = () => ({ supplier: 's-1', invoice: `${process.pid}-${invoices++}`, amount: '1.00', currency: 'EUR' });

let isStopped = false;
process.on('message', () => {
  isStopped = true;
});
while (!isStopped) {
  await Promise.all(Array.from({ length: 20 }, () => pay(payment(), { grant: 'root' })));
  process.send(await procura.evidence.checkpoint());
}
await procura.close();
process.disconnect();
