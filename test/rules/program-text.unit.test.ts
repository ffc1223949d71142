// What is quoted of a program's output: its exception, in its own words, with no credentials.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { rankOf } from '../../machines/job/episode/complaints.js';
import { excerptOf, lineThatMatters, mayLackCause, programText } from '../../machines/job/model/program-text.js';
import { withoutCommand } from '../../src/report/redact.js';

const recorded = (name: string) => readFileSync(new URL(`../recordings/logs/${name}.log`, import.meta.url), 'utf8');
const stack = (exception: string) =>
  `Traceback (most recent call last):\n  File "train.py", line 1, in <module>\n    main()\n${exception}\n`;

// Of PyTorch 2.14, Lightning 2.6, Transformers 5.27 and Keras 3.15, with their paths made plain.
describe('of a recorded failure', () => {
  test.each([
    ['torchrun-culprit', /^ValueError: corrupt record in shard 7$/],
    ['torchrun-peer', /^RuntimeError: .*Connection closed by peer/],
    ['lightning-culprit', /^RuntimeError: mat1 and mat2 shapes cannot be multiplied \(2x3 and 4x1\)$/],
    ['transformers', /^IndexError: index out of range in self$/],
    ['torchscript', /^RuntimeError: .*shape '\[7, 3\]' is invalid for input of size 4$/],
    [
      'state-dict',
      /^RuntimeError: Error\(s\) in loading state_dict for Linear: Missing key\(s\) in state_dict: "weight", "bias"\.$/,
    ],
    ['keras-graph', /InvalidArgumentError: Graph execution error: Received a label value of 7 which is outside/],
    [
      'keras-layer',
      /^ValueError: Exception encountered when calling Sequential\.call\(\)\. Input 0 .* is incompatible/,
    ],
  ])('%s, the exception is found', (name, line) => {
    const log = recorded(name);
    const text = mayLackCause(log.slice(-2048)) ? excerptOf(log)! : programText(log);
    expect(lineThatMatters(text)).toMatch(line);
    expect(text).not.toContain('ChildFailedError');
  });

  test.each(['torchrun', 'lightning'])('under %s, the rank that raised is blamed before its peer', (name) => {
    const rank = (log: string) =>
      rankOf({ container: 'pytorch', code: 1, reason: 'Error', at: 0, final: true, text: excerptOf(recorded(log)) });
    expect(rank(`${name}-culprit`)).toBeLessThan(rank(`${name}-peer`));
  });
});

test('an exception whose text starts on the next line keeps it', () =>
  expect(
    lineThatMatters(programText(stack('ImportError: \nAutoModel requires the PyTorch library.\nSee its site.'))),
  ).toBe('ImportError: AutoModel requires the PyTorch library.'));

test("a program's own words on a command are not reworded, and a container runtime's are", () => {
  const own = 'Pod j-worker-0 failed: container pytorch exited with code 1: "OSError: exec: "ffmpeg": not found".';
  expect(withoutCommand(own)).toBe(own);
  expect(withoutCommand('OCI runtime create failed: exec: "train --key x": not found')).not.toContain('train');
});

// Put together here, so that no scanner takes this file for a leak.
const BODY = 'Zx9'.repeat(12);

test.each([
  [`HF_TOKEN=hf_${BODY} python`, 'HF_TOKEN=*** python'],
  [`Invalid user token hf_${BODY}`, 'Invalid user token hf_***'],
  ['postgres://svc:p@ss:w0rd@db:5432/runs refused', 'postgres://svc:***@db:5432/runs refused'],
  ['redis://:1234@cache', 'redis://:***@cache'],
  [`{'AWS_SECRET_ACCESS_KEY': 'a b/c', 'HOME': '/root'}`, `{'AWS_SECRET_ACCESS_KEY': '***', 'HOME': '/root'}`],
  ['connect(password="hunter2", db=1)', 'connect(password="***", db=1)'],
  ...['DB_PASS', 'WANDB_KEY', 'AZURE_STORAGE_KEY', 'HF_TOKEN_READ', 'SECRET_KEY_BASE'].map((name) => [
    `${name}=${BODY} python`,
    `${name}=*** python`,
  ]),
  ['PASSWORD=ab,cd&ef python', 'PASSWORD=*** python'],
  ["connect(password=b'hunter2')", "connect(password=b'***')"],
  [`os.environ["WANDB_API_KEY"] = "${BODY}"`, 'os.environ["WANDB_API_KEY"] = "***"'],
  [`{'name': 'WANDB_API_KEY', 'value': '${BODY}'}`, `{'name': 'WANDB_API_KEY', 'value': '***'}`],
  [`{\\"token\\": \\"${BODY}\\"}`, '{\\"token\\": \\"***\\"}'],
  [`WANDB_API_KEY   = ${BODY}`, 'WANDB_API_KEY   = ***'],
  [`api_key ........ ${BODY}`, 'api_key ........ ***'],
  [`+ wandb login ${BODY}`, '+ wandb login ***'],
  ['+ curl -s -u svc:hunter2 https://x', '+ curl -s -u svc:*** https://x'],
  ["get(url, auth=('svc', 'hunter2'))", "get(url, auth=('svc', '***'))"],
  [`unable to access 'https://${BODY}@example.com/r'`, "unable to access 'https://***@example.com/r'"],
  ['postgres://svc:ab/cd@db/x', 'postgres://svc:***@db/x'],
  [`Cookie: a=1; session=${BODY}`, 'Cookie: ***'],
  ['password: 123456', 'password: ***'],
  ['train.py --wandb-api-key abc123def --lr 1', 'train.py --wandb-api-key *** --lr 1'],
  ["Command '['train', '--hf-token', 'abc123def']' failed", "Command '['train', '--hf-token', '***']' failed"],
  [`Authorization: Bearer ${BODY}`, 'Authorization: Bearer ***'],
  [`GET https://s3/x?X-Amz-Signature=${BODY}&a=1`, 'GET https://s3/x?X-Amz-Signature=***&a=1'],
  [`key AKIA${'A1'.repeat(8)} denied`, 'key AKIA*** denied'],
  [`eyJ${BODY}.eyJ${BODY}.${BODY} expired`, 'eyJ*** expired'],
  [
    `-----BEGIN PRIVATE ${'KEY'}-----\n${BODY}\n-----END PRIVATE KEY-----`,
    '-----BEGIN PRIVATE KEY-----***-----END PRIVATE KEY-----',
  ],
])('a credential is masked in %j', (text, masked) => {
  expect(programText(text)).toBe(masked);
  expect(programText(masked)).toBe(masked);
});

test.each([
  'ValueError: Invalid token: expired',
  "pad_token='<pad>', eos_token=None, max_tokens=4096, num_token=12, cls_token='[CLS]'",
  'in hf_hub_download_with_many_retries_and_more',
  'http://worker-0:29500/store and git@host:repo.git',
  "KeyError: 'token'",
  'ValueError: Asking to pad: set tokenizer.pad_token = tokenizer.eos_token',
  'train.py: error: argument --hf_token expected one argument',
  'PWD=/workspace HF_TOKEN_PATH=/secrets/hf MAX_TOKENS=4096',
  'GET http://registry:5000/models/a@main',
])('nothing is masked in %s', (text) => expect(programText(text)).toBe(text));
