// Turns one job and its children into flat facts that two clusters can agree on. Nothing is left out but what the API
// server or the test itself wrote. A UID or a time becomes the step in which it first appeared, so a pod that was
// replaced, or a clock that was reset, still shows.
import type { CoreV1Event, V1Container, V1ObjectMeta } from '@kubernetes/client-node';
import type { JobCondition } from '../../kit/real/harness.js';

/** Paths such as `pod worker-0.spec.restartPolicy`, and their values. */
export type Facts = Record<string, string>;

export interface StoredObject {
  metadata: V1ObjectMeta;
  spec: { ports?: { port: number }[]; containers?: V1Container[] };
  status?: { conditions?: JobCondition[] };
}

/** What is in the job's namespace, which holds no other job. */
export interface Stored {
  job: StoredObject | undefined;
  children: Record<string, StoredObject[]>;
  events: CoreV1Event[];
  /** How much each counter of jobs has risen in this step. */
  counted: Record<string, number>;
}

const TIME = /^\d{4}-\d\d-\d\dT[\d:]+Z$/;
const TOKEN_VOLUME = /kube-api-access-\w{5}/g;

/** By name, so that one more variable is one difference. A name that is given twice has both values. */
function withNamedVariables({ env, ...container }: V1Container) {
  const named: Record<string, string> = {};
  for (const { name, valueFrom, value = valueFrom ? JSON.stringify(valueFrom) : '' } of env ?? []) {
    named[name] = name in named ? `${named[name]} then ${value}` : value;
  }
  return { ...container, env: env && named, envOrder: env?.map(({ name }) => name).join() };
}

/** One of our Events may name several children, where upstream has one for each. */
export function ungrouped(reason: string, message: string): string[] {
  if (reason === 'ExitedWithCode') return message.split('; ');
  const [, done, names] = /^((?:Created|Deleted) \w+): (.+)$/.exec(message) ?? [];
  return names?.split(', ').map((name) => `${done}: ${name}`) ?? [message];
}

export class FactFinder {
  readonly #firstSeen = new Map<string, number>();
  #uid: string | undefined;

  constructor(
    private readonly namespace: string,
    private readonly job: string,
  ) {}

  find(step: number, { job, children, events, counted }: Stored): Facts {
    const facts: Facts = {};
    const since = (key: string) => {
      if (!this.#firstSeen.has(key)) this.#firstSeen.set(key, step);
      return `step ${this.#firstSeen.get(key)}`;
    };
    const add = (path: string, value: unknown): void => {
      if (typeof value === 'object' && value !== null && Object.keys(value).length > 0) {
        for (const [key, inner] of Object.entries(value)) add(`${path}.${key}`, inner);
      } else if (typeof value === 'string') {
        facts[path] = TIME.test(value) ? since(`${path} ${value}`) : this.#anonymous(value);
      } else if (value !== undefined) {
        facts[path] = JSON.stringify(value);
      }
    };
    const addObject = (path: string, { metadata, spec }: StoredObject) => {
      const { uid, labels, annotations, finalizers, ownerReferences, deletionTimestamp } = metadata;
      facts[path] = `made in ${since(uid!)}${deletionTimestamp ? ', terminating' : ''}`;
      // Upstream lists a Service's ports in no fixed order.
      const ports = spec.ports && Object.fromEntries(spec.ports.map((port) => [port.port, port]));
      const containers = spec.containers?.map(withNamedVariables);
      add(path, { labels, annotations, finalizers, ownerReferences, spec: { ...spec, ports, containers } });
    };

    for (const [counter, rise] of Object.entries(counted)) if (rise > 0) add(`counted ${counter}`, rise);
    // An Event is a fact of the step in which its words first appeared.
    for (const { type, reason = '', message = '', source, involvedObject } of events) {
      for (const words of ungrouped(reason, message)) {
        const path = `event ${type} ${reason}: ${this.#anonymous(words)}`;
        if (since(path) === `step ${step}`) add(path, `on ${involvedObject.kind} from ${source?.component}`);
      }
    }

    // A deleted job's children go when the garbage collector gets to them, whoever the operator is.
    if (!job) return facts;
    this.#uid = job.metadata.uid;
    addObject('job', job);
    const { conditions, ...status } = job.status ?? {};
    facts.conditions =
      conditions?.map(({ type, status }) => (status === 'True' ? type : `not ${type}`)).join(', ') ?? '';
    for (const condition of conditions ?? []) add(`condition ${condition.type}`, condition);
    for (const [key, value] of Object.entries(status)) add(`status.${key}`, value);

    for (const [kind, objects] of Object.entries(children)) {
      for (const child of objects) {
        addObject(`${kind} ${child.metadata.name!.slice(this.job.length + 1)}`.trim(), child);
      }
    }
    return facts;
  }

  #anonymous(text: string): string {
    if (text === this.#uid) return '<uid>';
    return text
      .replaceAll(this.job, '<job>')
      .replaceAll(this.namespace, '<ns>')
      .replace(TOKEN_VOLUME, 'kube-api-access');
  }
}
