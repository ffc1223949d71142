# PaddlePaddle's collective mode over gloo, on two workers. Each makes its own data, and they average their gradients
# at every step.
apiVersion: v1
kind: ConfigMap
metadata:
  name: paddle
data:
  train.py: |
    import paddle
    import paddle.distributed as dist
    from paddle import nn

    STEPS, BATCH = 200, 64

    dist.init_parallel_env()
    rank, size = dist.get_rank(), dist.get_world_size()
    print(f"rank {rank} of {size} has joined")
    paddle.seed(rank)

    model = paddle.DataParallel(nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 1)))
    optimizer = paddle.optimizer.SGD(0.3, parameters=model.parameters())

    for step in range(STEPS + 1):
        # Is the point inside the circle?
        points = paddle.uniform([BATCH, 2], min=-2, max=2)
        inside = (points.norm(p=2, axis=1, keepdim=True) < 1.6).astype("float32")
        loss = nn.functional.binary_cross_entropy_with_logits(model(points), inside)
        optimizer.clear_grad()
        loss.backward()
        optimizer.step()
        if step % 25 == 0:
            total = loss.detach()
            dist.all_reduce(total)
            print(f"step {step:3} loss {total.item() / size:.4f}")
---
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: paddle
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: paddle
              image: paddlepaddle/paddle:3.0.0
              # The launcher finds its peers in PADDLE_MASTER and PADDLE_NNODES, which the operator sets.
              command: [python3, -m, paddle.distributed.launch, --log_dir=/var/launcher, /opt/example/train.py]
              env:
                - { name: PADDLE_DISTRI_BACKEND, value: gloo }
                - { name: OMP_NUM_THREADS, value: "1" }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
                - { name: logs, mountPath: /var/launcher }
          volumes:
            - name: code
              configMap: { name: paddle }
            - name: logs
              emptyDir: {}
