import { basename, dirname, join } from 'node:path';
import { KINDS } from '../../machines/kinds/kinds.js';
import { type AdminApi, installCrd, installKinds } from '../kit/real/harness.js';
import { peer } from './peers.js';

export type Whose = 'our' | 'their';

/** Those of every kind. */
export async function installCrds(api: AdminApi, whose: Whose): Promise<void> {
  if (whose === 'our') return installKinds(api, KINDS);
  const tfjobs = peer('PEER_OPERATOR_CRD');
  const fileOf = (plural: string) => join(dirname(tfjobs), basename(tfjobs).replace('tfjobs', plural));
  await Promise.all(KINDS.map(({ plural }) => installCrd(api, fileOf(plural))));
}
