// Argo CD runs Lua 5.1, and so does Valkey.
import { Redis } from 'ioredis';
import { afterAll, expect, inject, test } from 'vitest';
import { KINDS } from '../../machines/kinds/kinds.js';
import { readYaml } from './files.js';

const { data } = readYaml('deploy/argocd-health.yaml');
const script = data['resource.customizations.health.kubeflow.org_TFJob'];
// Argo CD leaves these libraries out.
const call = `local obj, string, math = cjson.decode(ARGV[1])\nreturn cjson.encode((function()\n${script}\nend)())`;

const lua = new Redis(inject('cluster').redisUrl);
afterAll(() => lua.disconnect());

const conditions = (...texts: string[]) =>
  texts.map((text) => text.split('=')).map(([type, status = 'True']) => ({ type, status, message: `It is ${type}.` }));
const WAITING = 'Waiting for the operator';

test('every kind has that script', () => {
  const keys = KINDS.map(({ name }) => `resource.customizations.health.kubeflow.org_${name}`);
  expect(data).toEqual(Object.fromEntries(keys.map((key) => [key, script])));
});

test.each([
  [undefined, 'Progressing', WAITING],
  [{ conditions: conditions('Created'), message: 'No such image.' }, 'Progressing', 'No such image.'],
  [{ conditions: conditions('Created', 'Running'), observedGeneration: 2 }, 'Progressing', 'It is Running.'],
  [{ conditions: conditions('Created', 'Restarting') }, 'Progressing', 'It is Restarting.'],
  [{ conditions: conditions('Created', 'Suspended'), observedGeneration: 2 }, 'Suspended', 'It is Suspended.'],
  [{ conditions: conditions('Created', 'Suspended'), observedGeneration: 1 }, 'Progressing', WAITING],
  [{ conditions: conditions('Created', 'Suspended=False') }, 'Progressing', 'It is Created.'],
  [{ conditions: conditions('Running=False', 'Succeeded'), observedGeneration: 1 }, 'Healthy', 'It is Succeeded.'],
  [{ conditions: conditions('Running=False', 'Failed'), message: 'Code 1.' }, 'Degraded', 'Code 1.'],
])('case %#: a job is $1, saying $2', async (status, health, message) => {
  const reply = await lua.eval(call, 0, JSON.stringify({ metadata: { generation: 2 }, status }));
  expect(JSON.parse(reply as string)).toEqual({ status: health, message });
});
