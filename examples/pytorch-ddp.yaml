# DistributedDataParallel over gloo, on a master and a worker. Each makes its own data, and they average their
# gradients at every step.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pytorch-ddp
data:
  train.py: |
    import torch
    import torch.distributed as dist
    from torch import nn

    STEPS, BATCH = 200, 64

    # Finds its peers in MASTER_ADDR, MASTER_PORT, RANK and WORLD_SIZE, which the operator sets.
    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    print(f"rank {rank} of {size} has joined")
    torch.manual_seed(rank)

    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 1)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)

    for step in range(STEPS + 1):
        # Is the point inside the circle?
        points = torch.rand(BATCH, 2) * 4 - 2
        inside = (points.norm(dim=1, keepdim=True) < 1.6).float()
        loss = nn.functional.binary_cross_entropy_with_logits(model(points), inside)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 25 == 0:
            total = loss.detach()
            dist.all_reduce(total)
            print(f"step {step:3} loss {total / size:.4f}")

    dist.destroy_process_group()
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pytorch-ddp
spec:
  pytorchReplicaSpecs:
    Master: &replica
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.7.1-cuda12.6-cudnn9-runtime
              command: [python3, /opt/example/train.py]
              env:
                - { name: OMP_NUM_THREADS, value: "1" }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
          volumes:
            - name: code
              configMap: { name: pytorch-ddp }
    Worker: *replica
