/** One process's share of a run's worlds. */
import { runShare } from './worlds.js';

const { run, first } = JSON.parse(process.argv[2]);
const leave = () => process.exit(1);
process.on('disconnect', leave);
await runShare(run, first, (world) => process.send(world));
process.off('disconnect', leave);
