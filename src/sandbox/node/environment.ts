// A container's environment variables, by the kubelet's rules.
import type { V1Container, V1EnvVarSource, V1Pod } from '@kubernetes/client-node';

export type SourceKind = 'configmap' | 'secret';
/** The keys of a ConfigMap or Secret in the pod's namespace, or undefined if there is no such object. */
export type ReadSource = (kind: SourceKind, name: string) => Promise<Map<string, Buffer> | undefined>;

export const NODE_ADDRESS = '127.0.0.1';

/** `$(NAME)` becomes its value, or stays if it has none. `$$` is an escaped `$`. */
export function expand(text: string, variables: ReadonlyMap<string, string>): string {
  return text.replaceAll(/\$\$|\$\(([^)]*)\)/g, (whole, name?: string) =>
    name === undefined ? '$' : (variables.get(name) ?? whole),
  );
}

/** Rejects, with the kubelet's words, while a ConfigMap, Secret or key that is not optional is missing. */
export async function environmentOf(
  pod: V1Pod,
  container: V1Container,
  read: ReadSource,
): Promise<Map<string, string>> {
  const variables = new Map<string, string>();
  for (const { prefix = '', configMapRef, secretRef } of container.envFrom ?? []) {
    const data = await readReference(read, configMapRef ? 'configmap' : 'secret', configMapRef ?? secretRef ?? {});
    for (const [key, value] of data) variables.set(prefix + key, value.toString());
  }
  for (const { name, value = '', valueFrom } of container.env ?? []) {
    const resolved = valueFrom ? await valueOf(valueFrom, pod, container, read) : expand(value, variables);
    if (resolved !== undefined) variables.set(name, resolved);
  }
  return variables;
}

export async function readReference(
  read: ReadSource,
  kind: SourceKind,
  { name = '', optional }: { name?: string; optional?: boolean },
): Promise<Map<string, Buffer>> {
  const data = await read(kind, name);
  if (data === undefined && !optional) throw new Error(`${kind} "${name}" not found`);
  return data ?? new Map();
}

async function valueOf(
  source: V1EnvVarSource,
  pod: V1Pod,
  container: V1Container,
  read: ReadSource,
): Promise<string | undefined> {
  if (source.fieldRef) return fieldOf(pod, source.fieldRef.fieldPath);
  if (source.resourceFieldRef) {
    const { resource, divisor } = source.resourceFieldRef;
    const [bound, name = ''] = resource.split('.');
    const amount = (bound === 'limits' ? container.resources?.limits : container.resources?.requests)?.[name];
    return String(Math.ceil(quantity(amount ?? '0') / (quantity(divisor ?? '1') || 1)));
  }
  const reference = source.configMapKeyRef ?? source.secretKeyRef;
  if (!reference) return undefined;
  const kind = source.configMapKeyRef ? 'configmap' : 'secret';
  const value = (await readReference(read, kind, reference)).get(reference.key);
  if (!value && !reference.optional) throw new Error(`couldn't find key ${reference.key} in ${kind} ${reference.name}`);
  return value?.toString();
}

export function fieldOf({ metadata, spec }: V1Pod, path: string): string {
  const [, map, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(path) ?? [];
  if (map) return (map === 'labels' ? metadata?.labels : metadata?.annotations)?.[key] ?? '';
  if (/^status\.(pod|host)IPs?$/.test(path)) return NODE_ADDRESS;
  const fields: Record<string, string | undefined> = {
    'metadata.name': metadata?.name,
    'metadata.namespace': metadata?.namespace,
    'metadata.uid': metadata?.uid,
    'spec.nodeName': spec?.nodeName,
    'spec.serviceAccountName': spec?.serviceAccountName,
  };
  return fields[path] ?? '';
}

/** In thousandths, which keeps `100m` whole. */
function quantity(text: string): number {
  const [, digits, unit = '', binary] = /^(.*?)([mkKMGTPE]?)(i?)$/.exec(text) ?? [];
  if (unit === 'm') return Number(digits);
  return Number(digits) * 1000 * (binary ? 1024 : 1000) ** (unit ? 'KMGTPE'.indexOf(unit.toUpperCase()) + 1 : 0);
}
