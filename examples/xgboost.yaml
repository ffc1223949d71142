# XGBoost's collective on a master and a worker. Each has its own rows, and they grow the same trees together.
apiVersion: v1
kind: ConfigMap
metadata:
  name: xgboost
data:
  train.py: |
    import os
    import socket
    import time

    import numpy as np
    import xgboost as xgb
    from xgboost.tracker import RabitTracker

    ROUNDS, ROWS = 20, 1000

    def address_of(host):
        # A pod's name resolves only once the pod is there.
        while True:
            try:
                return socket.gethostbyname(host)
            except socket.gaierror:
                time.sleep(1)

    # The operator sets these four.
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    master, port = address_of(os.environ["MASTER_ADDR"]), int(os.environ["MASTER_PORT"])
    if rank == 0:
        tracker = RabitTracker(n_workers=size, host_ip=master, port=port, sortby="task")
        tracker.start()

    with xgb.collective.CommunicatorContext(
        dmlc_tracker_uri=master, dmlc_tracker_port=port, dmlc_task_id=f"{rank:06}", dmlc_retry=10
    ):
        print(f"rank {xgb.collective.get_rank()} of {xgb.collective.get_world_size()} has joined")
        # Is the point inside the circle?
        points = np.random.default_rng(rank).uniform(-2, 2, (ROWS, 2))
        rows = xgb.DMatrix(points, label=np.linalg.norm(points, axis=1) < 1.6)
        history = {}
        parameters = {"objective": "binary:logistic", "max_depth": 4, "nthread": 1}
        xgb.train(parameters, rows, ROUNDS, evals=[(rows, "all")], evals_result=history, verbose_eval=False)
        for step in range(0, ROUNDS, 2):
            print(f"step {step:3} loss {history['all']['logloss'][step]:.4f}")

    if rank == 0:
        tracker.wait_for()
---
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: xgboost
spec:
  xgbReplicaSpecs:
    Master: &replica
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: xgboost
              # XGBoost publishes no image. For real work, build one that has it.
              image: python:3.12-slim
              command: [sh, -c]
              args:
                - |
                  python3 -c 'import xgboost' 2>/dev/null || python3 -m pip install --quiet --target /var/packages xgboost-cpu
                  exec python3 /opt/example/train.py
              env:
                - { name: PYTHONPATH, value: /var/packages }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
                - { name: packages, mountPath: /var/packages }
          volumes:
            - name: code
              configMap: { name: xgboost }
            - name: packages
              emptyDir: {}
    Worker: *replica
