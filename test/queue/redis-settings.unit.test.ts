import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { parseRedisUrl } from '../../src/queue/redis-settings.js';
import { UsageError } from '../../src/usage-error.js';

test.for<[string, NodeJS.ProcessEnv, object]>([
  ['redis://cache', {}, { host: 'cache', port: 6379, db: 0, password: undefined, tls: undefined }],
  [' REDIS://[::1]:7000/2\n', {}, { host: '::1', port: 7000, db: 2 }],
  ['redis://app:p%40ss@cache', { REDIS_PASSWORD: 'other' }, { username: 'app', password: 'p@ss' }],
  ['redis://:a@b/c#d?e+f:100%@cache/', {}, { host: 'cache', username: undefined, password: 'a@b/c#d?e+f:100%' }],
  ['redis://secret@cache', {}, { username: undefined, password: 'secret' }],
  ['redis://app:@cache', { REDIS_PASSWORD: 'secret\r\n' }, { username: 'app', password: 'secret' }],
  ['valkeys://cache.example', {}, { tls: { servername: 'cache.example' } }],
  [
    'redis+sentinel://:secret@a,b:5000/main/4?sentinelPassword=x+y',
    {},
    {
      name: 'main',
      db: 4,
      password: 'secret',
      sentinelPassword: 'x+y',
      sentinels: [
        { host: 'a', port: 26_379 },
        { host: 'b', port: 5000 },
      ],
    },
  ],
])('reads %j', ([url, env, expected]) => {
  expect(parseRedisUrl(url, env).clientOptions()).toMatchObject(expected);
});

test.for([
  [':hunter2@cache:6379', 'scheme'],
  ['http://:hunter2@cache', 'scheme'],
  ['redis://:hunter2', 'host or port'],
  ['redis://:hunter2@cache:99999', 'host or port'],
  ['redis://cache/hunter2', 'database'],
  ['redis://:hunter2@a,b', 'Sentinel'],
  ['redis+sentinel://:hunter2@a,b', "master's name"],
  ['redis://cache?hunter2', 'unknown parameter'],
  ['redis://:hunter2@cache?ca=ca.pem', 'rediss'],
  ['rediss://:hunter2@cache?ca=/no/such/file', 'REDIS_CA_FILE'],
])('refuses %s without showing the password', ([url, cause]) => {
  const parse = () => parseRedisUrl(url!, {});
  expect(parse).toThrow(UsageError);
  expect(parse).toThrow(cause);
  expect(parse).not.toThrow('hunter2');
});

test('settings can be logged, and an error that echoes the password is cleaned', () => {
  const settings = parseRedisUrl('redis://app:hunter2@cache:7000/1', {});
  expect(settings.address).toBe('redis://cache:7000/1');
  expect(JSON.stringify(settings) + inspect(settings, { depth: null })).not.toContain('hunter2');
  expect(settings.describe(new Error("unknown command 'auth', with args 'hunter2'"))).toBe(
    "unknown command 'auth', with args '***'",
  );
});
