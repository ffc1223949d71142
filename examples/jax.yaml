# Data-parallel training with jax.distributed on two workers. Each makes its own data, and they average their
# gradients at every step.
apiVersion: v1
kind: ConfigMap
metadata:
  name: jax
data:
  train.py: |
    import os

    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    STEPS, BATCH = 200, 64

    jax.config.update("jax_cpu_collectives_implementation", "gloo")
    # The operator sets these four.
    jax.distributed.initialize(
        f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}",
        num_processes=int(os.environ["NUM_PROCESSES"]),
        process_id=int(os.environ["PROCESS_ID"]),
    )
    print(f"process {jax.process_index()} of {jax.process_count()} has joined")
    by_row = NamedSharding(Mesh(np.array(jax.devices()), ["rows"]), PartitionSpec("rows"))

    def loss_of(weights, points):
        # Is the point inside the circle?
        hidden, bias, output = weights
        logits = jnp.cos(points @ hidden + bias) @ output
        inside = jnp.linalg.norm(points, axis=1) < 1.6
        return jnp.mean(jax.nn.softplus(logits) - inside * logits)

    @jax.jit
    def train_step(weights, points):
        loss, gradients = jax.value_and_grad(loss_of)(weights, points)
        return loss, [weight - 0.3 * gradient for weight, gradient in zip(weights, gradients)]

    shared, own = np.random.default_rng(0), np.random.default_rng(1 + jax.process_index())
    weights = [shared.normal(size=(2, 32)), shared.normal(size=32), np.zeros(32)]
    for step in range(STEPS + 1):
        points = jax.make_array_from_process_local_data(by_row, own.uniform(-2, 2, (BATCH, 2)))
        loss, weights = jax.block_until_ready(train_step(weights, points))
        if step % 25 == 0:
            print(f"step {step:3} loss {float(loss):.4f}")

    jax.distributed.shutdown()
---
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: jax
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: jax
              # JAX publishes no image for CPUs. For real work, build one that has it.
              image: python:3.12-slim
              command: [sh, -c]
              args:
                - |
                  python3 -c 'import jax' 2>/dev/null || python3 -m pip install --quiet --target /var/packages jax
                  exec python3 /opt/example/train.py
              env:
                - { name: PYTHONPATH, value: /var/packages }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
                - { name: packages, mountPath: /var/packages }
          volumes:
            - name: code
              configMap: { name: jax }
            - name: packages
              emptyDir: {}
