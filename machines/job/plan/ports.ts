import type { Container, ContainerPort } from '../model/api.js';
import type { Kind } from '../model/kind.js';

export interface ServicePort {
  name: string;
  port: number;
  protocol?: string;
}

const isTcp = ({ protocol }: ContainerPort): boolean => !protocol || protocol === 'TCP';
const isDefaultPort = (port: ContainerPort, kind: Kind): boolean =>
  port.containerPort === kind.port.number && isTcp(port);

/** The training container's ports, with ours added unless it is there by name or by number. */
export function containerPorts(container: Container | undefined, kind: Kind): ContainerPort[] {
  const ports = container?.ports ?? [];
  const declared = ports.some((port) => port.name === kind.port.name || isDefaultPort(port, kind));
  return declared ? ports : [...ports, { name: kind.port.name, containerPort: kind.port.number }];
}

/** Unlike a container, a Service needs each of its ports named, and each name and number only once. */
export function servicePorts(ports: readonly ContainerPort[], kind: Kind): ServicePort[] {
  const byNumber = new Map<string, ServicePort>();
  const names = new Set<string>();
  for (const port of ports.toSorted((a, b) => Number(!a.name) - Number(!b.name))) {
    const key = `${(port.protocol || 'TCP').toLowerCase()}-${port.containerPort}`;
    if (byNumber.has(key)) continue;
    const wanted = port.name || (isDefaultPort(port, kind) ? kind.port.name : key);
    let name = names.has(wanted) ? key : wanted;
    while (names.has(name)) name += '-0';
    names.add(name);
    byNumber.set(key, { name, port: port.containerPort, protocol: isTcp(port) ? undefined : port.protocol });
  }
  return [...byNumber.values()];
}
