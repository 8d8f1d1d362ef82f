/** One Procura process with its own callers. For each message, a number of milliseconds, it takes a turn and reports it. */
import { attach, payer } from '../support/deployment.js';
import { looping } from '../support/measure.js';
import { Scope } from '../support/scope.js';

const [configFile, callers] = process.argv.slice(2);
const scope = new Scope();
const replica = looping('replica', payer(await attach(scope, configFile)), Number(callers));

process.on('message', async (ms) => process.send(await replica.turn(ms)));
process.on('disconnect', () => scope.close());
process.send('ready');
