import { expect, onTestFinished, test } from 'vitest';
import { AdminApi, ControlPlane, freshNamespace, waitFor } from '../kit/real/index.js';

test('collects the children of a deleted job', async () => {
  const ns = await freshNamespace();
  const { apiVersion, kind, metadata, spec } = await ns.createJob('owner');
  const ownerReferences = [{ apiVersion, kind, name: 'owner', uid: metadata.uid }];
  const child = { namespace: ns.name, name: 'child', ownerReferences };
  await ns.api.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: child,
    spec: spec.tfReplicaSpecs.Worker!.template.spec,
  });
  await ns.kubelet.bind('child');
  await ns.kubelet.run('child');
  await ns.kubelet.fail('child', 137);
  expect((await ns.kubectl(['get', 'pods'])).stdout).toMatch(/child .* Error/);

  await ns.api.delete('tfjobs', ns.name, 'owner');
  await waitFor('the pod to be collected', async () => !(await ns.pod('child')));
});

test('holds an account to its rights', async () => {
  const ns = await freshNamespace();
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }];
  const api = new AdminApi(await ns.cluster.account(ns.name, [{ scope: 'namespace', rules }]));
  onTestFinished(() => api.close());
  expect(await api.list('pods', ns.name)).toEqual([]);
  await expect(api.list('pods', 'default')).rejects.toMatchObject({ status: 403 });
});

test('brings a killed API server back at the same address with its data', async () => {
  const plane = await ControlPlane.start({ controllers: false });
  onTestFinished(() => plane.stop());
  await plane.api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kept' } });
  await plane.stopApiServer();
  await expect(plane.api.list('namespaces')).rejects.toThrow(/ECONNRE|hang up|EPIPE/);
  await plane.startApiServer();
  expect(await plane.api.find('namespaces', undefined, 'kept')).toBeDefined();
});
