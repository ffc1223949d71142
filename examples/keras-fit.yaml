# Keras' `fit` on two workers, with BackupAndRestore. If a worker dies, or no worker logs for two minutes, all start
# again and resume from the last epoch that ended.
#
# Keras 3, the default since TensorFlow 2.16, cannot `fit` on several workers, so this needs tf_keras. The sandbox
# installs it. For a cluster, build the image:
#   FROM tensorflow/tensorflow:2.19.0
#   RUN pip install tf_keras==2.19.0
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: keras-fit
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 1Gi }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keras-fit
data:
  train.py: |
    import os
    import tensorflow as tf
    import tf_keras as keras

    EPOCHS, STEPS, BATCH = 8, 50, 64

    strategy = tf.distribute.MultiWorkerMirroredStrategy()

    def batch(_):
        # Is the point inside the circle?
        points = tf.random.uniform([BATCH, 2], -2, 2)
        return points, tf.cast(tf.norm(points, axis=1, keepdims=True) < 1.6, tf.float32)

    data = strategy.distribute_datasets_from_function(lambda _: tf.data.Dataset.range(1).repeat().map(batch))

    with strategy.scope():
        model = keras.Sequential([keras.Input([2]), keras.layers.Dense(32, "relu"), keras.layers.Dense(1)])
        model.compile(keras.optimizers.Adam(0.01), keras.losses.BinaryCrossentropy(from_logits=True))

    callbacks = [keras.callbacks.BackupAndRestore(os.environ["BACKUP_DIR"])]
    # verbose=2 ends a line with each epoch. A progress bar ends none, and so does not show in a pod's log.
    model.fit(data, epochs=EPOCHS, steps_per_epoch=STEPS, callbacks=callbacks, verbose=2)
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: keras-fit
  annotations:
    tfjob-operator/restart: job
    # Longer than the start and than an epoch. The operator needs the right to read logs: the chart's readLogs.
    tfjob-operator/stall-seconds: "120"
spec:
  runPolicy:
    backoffLimit: 3
  tfReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template:
        spec:
          # TensorFlow catches SIGTERM, so a hung worker would sit out the usual 30 s.
          terminationGracePeriodSeconds: 5
          containers:
            - name: tensorflow
              image: registry.example.com/ml/tensorflow-tf-keras:2.19.0
              command: [python3, /opt/example/train.py]
              env:
                - { name: TF_CPP_MIN_LOG_LEVEL, value: "2" }
                - { name: BACKUP_DIR, value: /backup/keras-fit }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
                - { name: backup, mountPath: /backup }
          volumes:
            - name: code
              configMap: { name: keras-fit }
            - name: backup
              persistentVolumeClaim: { claimName: keras-fit }
