// HTTPS_PROXY, HTTP_PROXY and NO_PROXY, as Go reads them and so kubectl. undici's reading knows no CIDRs, and proxies
// loopback.
import { BlockList, isIP } from 'node:net';
import { hostOf, portOf } from './addresses.js';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The variable that names the proxy for this server, if one does. */
export function proxyVariable(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const firstSet = (name: string): string | undefined => [name, name.toLowerCase()].find((each) => env[each]);
  const [host, port] = [hostOf(server), portOf(server)];
  const rules = [...LOOPBACK, ...(env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',')];
  if (host === 'localhost' || rules.some((rule) => exempts(rule.trim(), host, port))) return undefined;
  return firstSet(server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
}

/** A name is never resolved to match an address. */
function exempts(rule: string, host: string, port: number): boolean {
  if (rule === '*') return true;
  const [, bracketed, plain, onlyPort] = /^(?:\[(.*)\]|([^:]*)):(\d*)$/.exec(rule) ?? [];
  if (onlyPort && onlyPort !== String(port)) return false;
  const pattern = bracketed ?? plain ?? rule;
  if (isIP(host)) return inNetwork(host, pattern);
  const domain = pattern.replace(/^\*\./, '.');
  if (domain.startsWith('.')) return host.endsWith(domain);
  return domain !== '' && (host === domain || host.endsWith(`.${domain}`));
}

/** `network` is an address or a CIDR. Anything else holds nothing. */
function inNetwork(address: string, network: string): boolean {
  const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 4 ? 'ipv4' : 'ipv6');
  const [, base = '', prefix] = /^([^/]*)(?:\/(\d+))?$/.exec(network) ?? [];
  const bits = isIP(base) === 4 ? 32 : 128;
  const length = Number(prefix ?? bits);
  if (!isIP(base) || length > bits) return false;
  const list = new BlockList();
  list.addSubnet(base, length, familyOf(base));
  return list.check(address, familyOf(address));
}
