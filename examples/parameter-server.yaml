# Asynchronous training with ParameterServerStrategy. The chief hands out steps to two workers, and the weights live on
# a parameter server. Only the chief ever exits: that ends the job, and cleanPodPolicy stops the rest.
apiVersion: v1
kind: ConfigMap
metadata:
  name: parameter-server
data:
  train.py: |
    import tensorflow as tf

    ROUNDS, STEPS_PER_ROUND, BATCH = 8, 25, 64

    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if resolver.task_type != "chief":
        server = tf.distribute.Server(
            resolver.cluster_spec(), job_name=resolver.task_type, task_index=resolver.task_id, protocol="grpc"
        )
        print(f"{resolver.task_type} {resolver.task_id} is serving", flush=True)
        server.join()

    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)

    with strategy.scope():
        hidden = tf.Variable(tf.random.normal([2, 32]))
        bias = tf.Variable(tf.random.normal([32]))
        output = tf.Variable(tf.zeros([32, 1]))
    weights = [hidden, bias, output]
    print(f"the weights are on {hidden.device}", flush=True)

    def learn():
        # Is the point inside the circle?
        points = tf.random.uniform([BATCH, 2], -2, 2)
        inside = tf.cast(tf.norm(points, axis=1, keepdims=True) < 1.6, tf.float32)
        with tf.GradientTape() as tape:
            logits = tf.cos(points @ hidden + bias) @ output
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(inside, logits))
        for weight, gradient in zip(weights, tape.gradient(loss, weights)):
            weight.assign_sub(0.2 * gradient)
        return loss

    @tf.function
    def train_step():
        return strategy.run(learn)

    for done in range(1, ROUNDS + 1):
        losses = coordinator.fetch([coordinator.schedule(train_step) for _ in range(STEPS_PER_ROUND)])
        print(f"step {done * STEPS_PER_ROUND:3} loss {sum(losses) / len(losses):.4f}", flush=True)
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: parameter-server
spec:
  runPolicy:
    cleanPodPolicy: Running
  tfReplicaSpecs:
    Chief:
      replicas: 1
      restartPolicy: Never
      template: &template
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
              configMap: { name: parameter-server }
    PS:
      replicas: 1
      restartPolicy: Never
      template: *template
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template: *template
