# Elastic training under torchrun, for a minute or two. Whenever a worker comes or goes, torchrun starts the program
# again inside the other pods, and they go on from the newest checkpoint among them. Worker 0 is the exception, as
# it holds the rendezvous. Try:
#   kubectl delete pod pytorch-elastic-worker-1
#   kubectl scale pytorchjob pytorch-elastic --replicas=3
apiVersion: v1
kind: ConfigMap
metadata:
  name: pytorch-elastic
data:
  train.py: |
    import os
    import time

    import torch
    import torch.distributed as dist
    from torch import nn

    STEPS, BATCH, PAUSE = 600, 64, 0.1
    CHECKPOINT = os.path.join(os.environ["STATE_DIR"], "checkpoint.pt")

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    network = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 1))

    # A new pod has no checkpoint, and takes a survivor's: no shared storage is needed.
    checkpoints = [None] * size
    dist.all_gather_object(checkpoints, torch.load(CHECKPOINT) if os.path.exists(CHECKPOINT) else (0, network.state_dict()))
    first, weights = max(checkpoints, key=lambda checkpoint: checkpoint[0])
    network.load_state_dict(weights)
    print(f"rank {rank} of {size} starts at step {first}")
    torch.manual_seed(first * 100 + rank)

    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)

    for step in range(first, STEPS + 1):
        # Is the point inside the circle?
        points = torch.rand(BATCH, 2) * 4 - 2
        inside = (points.norm(dim=1, keepdim=True) < 1.6).float()
        loss = nn.functional.binary_cross_entropy_with_logits(model(points), inside)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 25 == 0:
            torch.save((step + 1, network.state_dict()), CHECKPOINT + ".new")
            os.replace(CHECKPOINT + ".new", CHECKPOINT)
            print(f"step {step:3} loss {loss.item():.4f}")
        time.sleep(PAUSE)  # Stands for a real model's work.

    dist.destroy_process_group()
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pytorch-elastic
spec:
  nprocPerNode: "1"
  elasticPolicy:
    minReplicas: 1
    maxReplicas: 3
    maxRestarts: 10
    rdzvConf:
      # How long to wait for more workers once there are enough. The default is 30 s.
      - { key: last_call_timeout, value: "5" }
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.7.1-cuda12.6-cudnn9-runtime
              command: [python3, -m, torch.distributed.run, /opt/example/train.py]
              env:
                - { name: OMP_NUM_THREADS, value: "1" }
                # Otherwise torchrun never tells a worker that joins later where the others meet, and all of them hang.
                - { name: TORCH_DISABLE_SHARE_RDZV_TCP_STORE, value: "1" }
                - { name: STATE_DIR, value: /var/state }
              volumeMounts:
                - { name: code, mountPath: /opt/example }
                - { name: state, mountPath: /var/state }
          volumes:
            - name: code
              configMap: { name: pytorch-elastic }
            - name: state
              emptyDir: {}
