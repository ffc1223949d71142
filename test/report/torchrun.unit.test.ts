// The line that is quoted of a program that torchrun launched.
import { expect, test } from 'vitest';
import { lineThatMatters, plainText } from '../../machines/job/model/program-text.js';

const stack = (exception: string, prefix = '') =>
  ['Traceback (most recent call last):', '  File "/train.py", line 9, in <module>', '    step()', exception]
    .map((line) => `${prefix}${line}\n`)
    .join('');

const launcher = (code: number, traceback = 'To enable traceback see: elastic/errors.html') =>
  `E1226 07:50:01.1 7 api.py:874] failed (exitcode: ${code}) local_rank: 1 (pid: 12) of binary: /usr/bin/python
Traceback (most recent call last):
  File "/usr/bin/torchrun", line 8, in <module>
    sys.exit(main())
  File "/torch/distributed/launcher/api.py", line 270, in launch_agent
    raise ChildFailedError(
torch.distributed.elastic.multiprocessing.errors.ChildFailedError: 
============================================================
train.py FAILED
------------------------------------------------------------
Failures:
[1]:
  rank      : 2 (local_rank: 0)
  exitcode  : -15 (pid: 11)
  traceback : Signal 15 (SIGTERM) received by PID 11
------------------------------------------------------------
Root Cause (first observed failure):
[0]:
  time      : 2026-12-26_07:50:01
  host      : j-worker-1
  rank      : 3 (local_rank: 1)
  exitcode  : ${code} (pid: 12)
  error_file: <N/A>
  traceback : ${traceback}
============================================================
`;

const NAN = 'RuntimeError: loss is nan';
const PEER = stack('RuntimeError: Connection closed by peer', '[rank2]: ');

test.each([
  ['a rank with no launcher', `${stack(NAN, '[rank1]: ')}[rank1]:[W1226 ProcessGroupNCCL.cpp:1] Warning: leak\n`, NAN],
  ['the first rank to fail, not its peer', stack(NAN, '[rank3]: ') + PEER + launcher(1), NAN],
  ['a program that had no rank yet', stack('ImportError: no timm') + launcher(1), 'ImportError: no timm'],
  ['output under --tee', stack(NAN, '[default1]:[rank3]: ') + launcher(1), NAN],
  ['a stack that the node cut off', `ep()\n[rank3]: ${NAN}\n${launcher(1)}`, NAN],
  ['a recorded stack', PEER + launcher(1, stack(NAN, '  ').trimStart()), NAN],
  ['a signal', PEER + launcher(-9, 'Signal 9 (SIGKILL) received by PID 12'), 'rank 3 was ended by SIGKILL'],
  ['only a peer’s words', PEER + launcher(2), 'rank 3 exited with code 2'],
  ['a launcher’s stack that the node cut off', launcher(1).slice(140), 'rank 3 exited with code 1'],
])('the line that matters, in %s', (_, text, line) => expect(lineThatMatters(plainText(text))).toBe(line));
