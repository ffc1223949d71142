import type { Kind } from '../job/model/kind.js';
import { TFJOB } from './tfjob/kind.js';

/** The kind that the operator runs, and that a bare name stands for. Nothing else names a kind's folder. */
export const DEFAULT_KIND: Kind = TFJOB;
