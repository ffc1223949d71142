# Synchronous training on two workers with MultiWorkerMirroredStrategy. Each makes its own data, and they average
# their gradients at every step.
apiVersion: v1
kind: ConfigMap
metadata:
  name: multi-worker
data:
  train.py: |
    import tensorflow as tf

    STEPS, BATCH = 200, 64

    # Finds its peers in TF_CONFIG, which the operator sets.
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    index, workers = strategy.cluster_resolver.task_id or 0, strategy.num_replicas_in_sync
    print(f"worker {index} of {workers} has joined", flush=True)
    tf.random.set_seed(index)

    with strategy.scope():
        shared = dict(aggregation=tf.VariableAggregation.MEAN)
        hidden = tf.Variable(tf.random.normal([2, 32]), **shared)
        bias = tf.Variable(tf.random.normal([32]), **shared)
        output = tf.Variable(tf.zeros([32, 1]), **shared)
    weights = [hidden, bias, output]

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

    for step in range(STEPS + 1):
        loss = train_step()
        if step % 25 == 0:
            print(f"step {step:3} loss {loss:.4f}", flush=True)
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: multi-worker
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: tensorflow
              image: tensorflow/tensorflow:2.19.0
              command: [python3, /opt/example/train.py]
              env:
                - { name: TF_CPP_MIN_LOG_LEVEL, value: "2" }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
          volumes:
            - name: code
              configMap: { name: multi-worker }
