// The JSON that the API server sends, as far as the rules read it. Upstream's CRD validates almost nothing, so nearly
// every field is optional here. Pods are plain JSON, not client-node's models, which turn times into Dates.

export type StringMap = Record<string, string>;
export type Quantities = Record<string, string | number>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: StringMap;
  annotations?: StringMap;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: { manager?: string; subresource?: string; time?: string }[];
}

export interface KubeObject {
  metadata: ObjectMeta;
}

export interface ContainerPort {
  name?: string;
  containerPort: number;
  protocol?: string;
}

export interface Variable {
  name: string;
  value?: string;
  valueFrom?: object;
}

export interface SecurityContext {
  runAsNonRoot?: boolean;
  runAsUser?: number;
  seccompProfile?: object;
  allowPrivilegeEscalation?: boolean;
  capabilities?: object;
}

export interface Container {
  name?: string;
  image?: string;
  imagePullPolicy?: string;
  command?: string[];
  env?: Variable[];
  envFrom?: object[];
  securityContext?: SecurityContext;
  ports?: ContainerPort[];
  resources?: { requests?: Quantities; limits?: Quantities; claims?: { name: string }[] };
  restartPolicy?: string;
  restartPolicyRules?: RestartRule[];
  terminationMessagePolicy?: string;
}

export interface RestartRule {
  action?: string;
  exitCodes?: { operator?: string; values?: number[] };
}

export interface PodSpec {
  containers?: Container[];
  initContainers?: Container[];
  resources?: Container['resources'];
  securityContext?: SecurityContext;
  restartPolicy?: string;
  activeDeadlineSeconds?: number;
  schedulerName?: string;
  priorityClassName?: string;
  nodeName?: string;
  hostNetwork?: boolean;
  dnsPolicy?: string;
  hostname?: string;
  subdomain?: string;
  affinity?: { nodeAffinity?: { preferredDuringSchedulingIgnoredDuringExecution?: object[] } };
}

export interface PodTemplate {
  metadata?: { labels?: StringMap; annotations?: StringMap; finalizers?: string[] };
  spec?: PodSpec;
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: { exitCode?: number; reason?: string; message?: string; startedAt?: string; finishedAt?: string };
}

export interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastUpdateTime?: string;
  lastTransitionTime?: string;
}

export interface PodObject extends KubeObject {
  spec?: PodSpec;
  status?: {
    observedGeneration?: number;
    phase?: string;
    reason?: string;
    message?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface PodGroupSpec {
  minMember?: number;
  minResources?: Quantities;
  queue?: string;
  priorityClassName?: string;
  scheduleTimeoutSeconds?: number;
}

export interface PodGroupObject extends KubeObject {
  spec?: PodGroupSpec;
  status?: { phase?: string };
}

export interface SchedulingPolicy {
  minAvailable?: number;
  queue?: string;
  minResources?: Quantities;
  priorityClass?: string;
  scheduleTimeoutSeconds?: number;
}

/** The policies that belong under `runPolicy`, and that older manifests put directly under `spec`. */
export interface Policies {
  cleanPodPolicy?: string;
  backoffLimit?: number;
  activeDeadlineSeconds?: number;
  ttlSecondsAfterFinished?: number;
  schedulingPolicy?: SchedulingPolicy;
}

export interface ReplicaSpec {
  replicas?: number;
  restartPolicy?: string;
  template?: PodTemplate;
}

/** What every kind's spec has. Its replicas, and the rest, are under names of the kind's own. */
export interface JobSpec extends Policies {
  runPolicy?: Policies & { suspend?: boolean; managedBy?: string };
  [field: string]: unknown;
}

export interface ReplicaCounts {
  active?: number;
  succeeded?: number;
  failed?: number;
  selector?: string;
}

/** The status fields that upstream's CRD has too. */
export interface CommonStatus {
  conditions?: Condition[];
  replicaStatuses?: Record<string, ReplicaCounts>;
  startTime?: string;
  completionTime?: string;
  lastReconcileTime?: string;
}

/** Replicas of one type that share a record. `indexes` reads like `0-3,7`. */
export interface StoredReplicas {
  type: string;
  indexes: string;
  outcome?: string;
  exitCode?: number;
  attempt?: number;
  retries?: number;
  replacing?: string;
  notBefore?: string;
  streak?: number;
  strikes?: number;
  fall?: { how: string; at?: string; code?: number; rank?: number; times?: number; early?: boolean };
  exposedFrom?: string;
  restarts?: { training?: number; helpers?: number };
  freeRestarts?: readonly string[];
  silent?: boolean;
}

export interface StoredDisruption {
  at?: string;
  pod: string;
  node?: string;
  exitCode?: number;
  reason: string;
  message?: string;
}

export interface StoredFailure extends StoredDisruption {
  container?: string;
  line?: string;
}

export interface StoredGpuTime {
  at?: string;
  held?: Record<string, number | undefined>;
  seconds?: Record<string, number | undefined>;
}

/** A released format: a field never gets a new meaning, and read-ledger.ts migrates one that goes. `Ledger` explains them. */
export interface StoredLedger {
  run?: number;
  retries?: number;
  rounds?: number;
  roundNotBefore?: string;
  roundStreak?: number;
  roundCharged?: boolean;
  assembled?: number;
  perJobService?: boolean;
  startingSince?: string;
  allStarted?: boolean;
  leadSucceededAt?: string;
  episode?: { collectingSince?: string; failures?: StoredFailure[]; loss?: StoredDisruption; lapsesAt?: string };
  lastRestart?: string;
  disruptions?: StoredDisruption[];
  failures?: StoredFailure[];
  culprit?: string;
  unknownFields?: readonly string[];
  notes?: readonly { reason: string; message: string }[];
  stuck?: { pod: string; uid: string; reason?: string; message: string };
  watchedSince?: string;
  blind?: string;
  crashLoop?: { count: number; first: StoredFailure; pod: string; countedAt?: string; ranSeconds?: number };
  silentSince?: string;
  longestGapSeconds?: number;
  templates?: StringMap;
  templatesEditedAt?: string;
  edition?: number;
  defaults?: object;
  gpu?: StoredGpuTime;
  specDigest?: string;
  notices?: readonly string[];
  replicas?: StoredReplicas[];
}

/** The status fields that only our CRD keeps. */
export interface OwnStatus {
  observedGeneration?: number;
  reason?: string;
  message?: string;
  ledger?: StoredLedger;
}

export type JobStatus = CommonStatus & OwnStatus;

export interface JobObject extends KubeObject {
  spec?: JobSpec;
  status?: JobStatus;
}
