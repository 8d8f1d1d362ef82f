/** Tells the addresses of the internet from those that only this machine or its network can reach. */
import { BlockList, isIPv4 } from 'node:net';

/** The special-purpose blocks of IPv4, multicast, and the one address at which Azure serves its hosts' agent. */
const INTERNAL_V4 = [
  ...['0.0.0.0/8', '10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '168.63.129.16/32', '169.254.0.0/16'],
  ...['172.16.0.0/12', '192.0.0.0/24', '192.0.2.0/24', '192.88.99.0/24', '192.168.0.0/16', '198.18.0.0/15'],
  ...['198.51.100.0/24', '203.0.113.0/24', '224.0.0.0/3'],
];

/** The prefixes after which an IPv6 address holds an IPv4 one: mapped, and behind NAT64. */
const CARRIERS = ['::ffff:', '64:ff9b::'];

function listOf(blocks: readonly string[]): BlockList {
  const list = new BlockList();
  for (const [address = '', bits] of blocks.map((block) => block.split('/')))
    list.addSubnet(address, Number(bits), isIPv4(address) ? 'ipv4' : 'ipv6');
  return list;
}

const carried = (block: string): string[] =>
  CARRIERS.map((prefix) => prefix + block.replace(/\d+$/, (bits) => String(96 + Number(bits))));

const ROUTED = listOf(['2000::/3', ...carried('0.0.0.0/0')]);

/** Teredo and 6to4 can lead to any IPv4 address. */
const INTERNAL = listOf([...INTERNAL_V4.flatMap(carried), '2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20']);

/** A URL has brackets round an IPv6 address. */
export const bare = (hostname: string): string => hostname.replace(/^\[|\]$/g, '');

const longForm = (address: string): string => (isIPv4(address) ? `::ffff:${address}` : address);

/** Whether an address is in one of some ranges, in either of its spellings. */
export function inRanges(ranges: readonly string[]): (address: string) => boolean {
  const list = listOf(ranges);
  return (address) => list.check(longForm(address), 'ipv6');
}

/** True too for whatever is no address at all. */
export function isInternal(address: string): boolean {
  const long = longForm(address);
  return !ROUTED.check(long, 'ipv6') || INTERNAL.check(long, 'ipv6');
}
