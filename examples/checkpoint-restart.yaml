# Synchronous training that survives a lost worker. Worker 1 is killed in mid-training, and the annotation makes the
# operator restart all workers together. They resume from the last checkpoint, and the job succeeds.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoint-restart
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 1Gi }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: checkpoint-restart
data:
  train.py: |
    import os, signal, tempfile
    import tensorflow as tf

    STEPS, SAVE_EVERY, KILL_AT, BATCH = 200, 25, 110, 64
    DIRECTORY = os.environ["CHECKPOINT_DIR"]

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    index = strategy.cluster_resolver.task_id or 0
    tf.random.set_seed(index)

    with strategy.scope():
        shared = dict(aggregation=tf.VariableAggregation.MEAN)
        hidden = tf.Variable(tf.random.normal([2, 32]), **shared)
        bias = tf.Variable(tf.random.normal([32]), **shared)
        output = tf.Variable(tf.zeros([32, 1]), **shared)
    weights = [hidden, bias, output]

    # Every worker must take part in a save, but only worker 0's copy is kept.
    checkpoint = tf.train.Checkpoint(weights=weights)
    manager = tf.train.CheckpointManager(checkpoint, DIRECTORY if index == 0 else tempfile.mkdtemp(), max_to_keep=2)
    latest = tf.train.latest_checkpoint(DIRECTORY)
    start = int(latest.rsplit("-", 1)[1]) if latest else 0
    if latest:
        checkpoint.restore(latest).assert_consumed()
        print(f"resumed from the checkpoint of step {start}", flush=True)

    def learn():
        # Is the point inside the circle?
        points = tf.random.uniform([BATCH, 2], -2, 2)
        inside = tf.cast(tf.norm(points, axis=1, keepdims=True) < 1.6, tf.float32)
        with tf.GradientTape() as tape:
            logits = tf.cos(points @ hidden + bias) @ output
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(inside, logits))
        for weight, gradient in zip(weights, tape.gradient(loss, weights)):
            weight.assign_sub(0.3 * gradient)
        return loss

    @tf.function
    def train_step():
        return strategy.reduce("MEAN", strategy.run(learn), axis=None)

    for step in range(start + 1, STEPS + 1):
        loss = train_step()
        if step == start + 1 or step % SAVE_EVERY == 0:
            print(f"step {step:3} loss {loss:.4f}", flush=True)
        if step % SAVE_EVERY == 0:
            manager.save(checkpoint_number=step)
        if step == KILL_AT and index == 1 and not latest:
            print(f"killed at step {step}", flush=True)
            # A container's first process cannot be killed from inside, so there it exits with the same code.
            os.kill(os.getpid(), signal.SIGKILL)
            os._exit(137)
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: checkpoint-restart
  annotations:
    tfjob-operator/restart: job
spec:
  runPolicy:
    backoffLimit: 3
  tfReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        spec:
          containers:
            - name: tensorflow
              image: tensorflow/tensorflow:2.19.0
              command: [python3, /opt/example/train.py]
              env:
                - { name: TF_CPP_MIN_LOG_LEVEL, value: "2" }
                - { name: CHECKPOINT_DIR, value: /checkpoints }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
                - { name: checkpoints, mountPath: /checkpoints }
          volumes:
            - name: code
              configMap: { name: checkpoint-restart }
            - name: checkpoints
              persistentVolumeClaim: { claimName: checkpoint-restart }
