// The checks for quiet are themselves checked, on a real operator that is made to write every 5 s.
import { afterAll, expect, test } from 'vitest';
import { expectQuiet, expectUnchanging, launch, type OperatorProcess, suiteNamespace } from '../kit/real/index.js';
import { NO_RESYNC } from './settings.js';

const PERIOD_MS = 5000;
/** Long enough that each check meets a whole gap between two writes, and could take it for quiet. */
const SETTLE_MS = PERIOD_MS + 1500;

let operator: OperatorProcess;
let provocation: NodeJS.Timeout;
const ns = suiteNamespace(async (namespace) => {
  operator = await namespace.startOperator({ args: NO_RESYNC });
  const job = await launch(namespace, 'restless');
  provocation = setInterval(() => void job.deleteService('worker-0'), PERIOD_MS);
});
afterAll(() => clearInterval(provocation));

test.concurrent('an operator that writes every 5 s is not quiet', () =>
  expect(expectQuiet(operator, SETTLE_MS)).rejects.toThrow(/^not quiet/));

test.concurrent('nor is a namespace in which something is written every 5 s', () =>
  expect(expectUnchanging(ns().api, ns().name, ['services'], SETTLE_MS)).rejects.toThrow(/^not quiet.*restless/));
