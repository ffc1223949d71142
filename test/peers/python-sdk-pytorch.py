"""Takes a PyTorchJob through Kubeflow's Python SDK, and prints what the SDK answered as JSON. The test plays its pods."""

import json
import sys

from kubeflow.training import TrainingClient


def train():
    print("training")


client = TrainingClient(config_file=sys.argv[1], namespace=sys.argv[2], job_kind="PyTorchJob")
seen = {}

client.create_job(name="sdk", train_func=train, num_workers=3, num_procs_per_worker=2)
job = client.wait_for_job_conditions("sdk", polling_interval=1, wait_timeout=180)
seen["conditions"] = [[condition.type, condition.status] for condition in job.status.conditions]
seen["listed"] = [job.metadata.name for job in client.list_jobs()]
seen["pods"] = client.get_job_pod_names("sdk")
seen["masterPods"] = client.get_job_pod_names("sdk", is_master=True)

client.delete_job("sdk")
seen["listedAfterDelete"] = [job.metadata.name for job in client.list_jobs()]

print(json.dumps(seen))
