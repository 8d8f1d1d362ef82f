/** Answers each message with the CPU time of all this process's threads, in milliseconds. */
process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send((user + system) / 1000);
});
process.channel?.unref();
